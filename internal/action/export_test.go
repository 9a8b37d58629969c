package action

// Join is the first thing that Run does. Tests call it to know that it is done.
func (q *Queue) Join() { q.join() }

var Backoff = backoff
