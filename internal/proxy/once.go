package proxy

import "net/http"

// ForbidReplay keeps Go's transport from sending a request a second time.
func ForbidReplay(out *http.Request) { forbidReplay(out) }
