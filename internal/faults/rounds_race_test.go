//go:build race

package faults_test

// A start takes ten times as long under the race detector.
const killRounds = 10
