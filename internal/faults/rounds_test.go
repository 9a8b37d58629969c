//go:build !race

package faults_test

const killRounds = 100
