package reconcile

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"

	"github.com/safe4-proxy/safe4/internal/audit"
	"github.com/safe4-proxy/safe4/internal/store"
	"github.com/safe4-proxy/safe4/x402"
)

// What reconciliation keeps. It is made from the audit chain, for every network
// with an rpc or without, so the paid path does no work for it.
const (
	// followedKey holds the number of the last audit entry that was read.
	followedKey = "chain/followed"
	// walletPrefix files each EVM wallet's users.
	walletPrefix = "chain/wallet/"
)

// paymentsPerCommit keeps payments from waiting long behind a transaction of this package.
const paymentsPerCommit = 64

// dueOn lists a network's payments by when to ask about them.
func dueOn(network string) store.Schedule { return store.Schedule("chain/due/" + network) }

// permitsOf files a wallet's open Permit2 payments, which no event names.
func permitsOf(network string, wallet common.Address) string {
	return "chain/permit/" + network + "/" + hexutil.Encode(wallet[:]) + "/"
}

func permitKey(p payment) string { return permitsOf(p.Network, p.Payer) + p.Nonce.Hex() }

// cancelKey holds the transaction that cancelled an open payment.
func cancelKey(p payment) string { return "chain/cancelled/" + p.Identity }

// forget drops what is kept for an open payment. Its appointment goes when it is due.
func forget(tx *store.Tx, p payment) {
	if p.Method == x402.MethodPermit2 {
		tx.Delete(permitKey(p))
	} else if _, noted, _ := store.Load[string](tx, cancelKey(p)); noted {
		tx.Delete(cancelKey(p))
	}
}

// user is an agent that has paid from a wallet since a time, in Unix seconds.
type user struct {
	Agent string `json:"agent"`
	Since int64  `json:"since"`
}

// errOvertaken ends a step that another configuration or replica has done meanwhile.
var errOvertaken = errors.New("another worker was first")

// move changes a cursor, if it is still where the work began.
func move[T comparable](tx *store.Tx, key string, from, to T) error {
	now, _, err := store.Load[T](tx, key)
	if err == nil && now != from {
		return errOvertaken
	}
	tx.Save(key, to)
	return err
}

// follow files every payment that was allowed before the call.
func follow(ctx context.Context, books *store.Store) error {
	var end uint64
	for {
		var from, to uint64
		var payments []payment
		err := books.Read(ctx, func(snapshot store.Snapshot) (err error) {
			if from, _, err = store.Read[uint64](snapshot, followedKey); err != nil {
				return err
			}
			head, err := audit.Head(snapshot)
			if end == 0 {
				end = head.Sequence
			}
			if err == nil && from < end {
				payments, to, err = allowedAfter(snapshot, from)
			}
			return err
		})
		if err != nil || to <= from {
			return err
		}
		err = books.Update(ctx, func(tx *store.Tx) error {
			err := move(tx, followedKey, from, to)
			for _, p := range payments {
				err = errors.Join(err, track(tx, p))
			}
			return err
		})
		if err != nil && !errors.Is(err, errOvertaken) {
			return err
		}
	}
}

// allowedAfter reads on from an audit entry, and returns the number of the last that it read.
func allowedAfter(snapshot store.Snapshot, after uint64) (payments []payment, last uint64, err error) {
	const entriesPerRead = 10_000
	last = after
	err = audit.Entries(snapshot, after, func(line []byte) error {
		p, ok, err := readAllowed(line)
		if ok {
			payments = append(payments, p)
		}
		if last++; err == nil && (len(payments) == paymentsPerCommit || last-after == entriesPerRead) {
			return store.ErrStop
		}
		return err
	})
	if errors.Is(err, store.ErrStop) {
		err = nil
	}
	return payments, last, err
}

func track(tx *store.Tx, p payment) error {
	switch p.Method {
	case x402.MethodSPLTransfer:
		dueOn(p.Network).Add(tx, store.Appointment{At: p.Allowed.Add(solanaLife), Name: p.Identity})
		return nil
	case x402.MethodPermit2:
		tx.Save(permitKey(p), p)
		fallthrough
	case x402.MethodEIP3009:
		// Permit2 still takes a permit in the second of its deadline.
		dueOn(p.Network).Add(tx, store.Appointment{At: time.Unix(p.Expiry+1, 0), Name: p.Identity})
		fallthrough
	case x402.MethodGateway:
		return learnWallet(tx, p)
	}
	// A voucher is signed by any key that its channel names, so it proves no wallet.
	return nil
}

func learnWallet(tx *store.Tx, p payment) error {
	key := walletPrefix + hexutil.Encode(p.Payer[:])
	users, _, err := store.Load[[]user](tx, key)
	if !slices.ContainsFunc(users, func(u user) bool { return u.Agent == p.Agent }) {
		tx.Save(key, append(slices.Clip(users), user{p.Agent, p.Allowed.Unix()}))
	}
	return err
}
