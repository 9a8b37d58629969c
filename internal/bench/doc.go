// Package bench measures each way through safe4 beside its baseline, in turns:
//
//	go test ./internal/bench -run '^$' -bench . -benchtime 100000x -timeout 0
//
// Add -args -profiles /absolute/folder for a CPU profile of the server in each
// row. The store is under TMPDIR, so point that at the disk to be measured.
package bench
