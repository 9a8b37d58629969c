// Package faults holds the tests that break a running safe4 under load: killed
// processes, a database that goes away, a full disk and peers that hang. After
// each, the balances are recomputed from the chain, and compared with the ledger
// and with what the seller received.
package faults
