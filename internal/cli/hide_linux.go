package cli

import "golang.org/x/sys/unix"

// hideFromChildren keeps this process's environment and memory, which hold the
// operator's secrets, from other processes of the same user.
func hideFromChildren() { _ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) }
