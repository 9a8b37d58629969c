package x402

import (
	"context"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/crypto"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/x402/internal/eip712"
)

const (
	plainSignatureBytes   = 65
	compactSignatureBytes = 64 // EIP-2098, which Permit2 accepts
)

// checkSignature proves that a key, or else a smart wallet, at signer stands behind digest.
func (c *claim) checkSignature(ctx context.Context, signer common.Address, digest [32]byte, signature []byte) error {
	if signedByKey(signer, digest, signature) {
		return nil
	}
	if c.reader.Chains != nil {
		if chain := c.reader.Chains(c.token.Network); chain != nil {
			return c.askWallet(ctx, chain, signer, digest, signature)
		}
	}
	if len(signature) > plainSignatureBytes {
		return decision.Refuse(decision.SignatureUnverifiable,
			"The signature is a smart wallet's, which only the chain can check. The operator can set the rpc option for %s.", c.token.Network)
	}
	return notSignedBy(canonical(signer))
}

func notSignedBy(signer string) error {
	return badSignature("The signature was not made by %s for these terms.", signer)
}

// signedByKey accepts a high s, and a v of 0 or 1. Tokens refuse those forms, but
// whoever holds one can rewrite it into the form that they accept, so it is the same payment.
func signedByKey(signer common.Address, digest [32]byte, signature []byte) bool {
	const vOffset = 27
	var plain [plainSignatureBytes]byte
	copy(plain[:], signature)
	v := &plain[crypto.RecoveryIDOffset]
	switch {
	case len(signature) == compactSignatureBytes:
		*v, plain[32] = plain[32]>>7, plain[32]&0x7f
	case len(signature) != plainSignatureBytes:
		return false
	case *v >= vOffset:
		*v -= vOffset
	}
	if *v > 1 {
		return false
	}
	key, err := crypto.Ecrecover(digest[:], plain[:])
	return err == nil && eip712.AddressOf(key) == signer
}
