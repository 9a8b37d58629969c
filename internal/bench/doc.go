// Package bench measures safe4 beside plain reverse_proxy in the same process:
//
//	go test ./internal/bench -run '^$' -bench . -benchtime 20000x
//
// Add -args -profiles /absolute/folder for a CPU profile of the server in each
// row. The store is under TMPDIR, so point that at the disk to be measured.
package bench
