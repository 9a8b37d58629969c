package proxy

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"net"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
)

const (
	cachedLeaves = 4096
	leafLife     = 24 * time.Hour
	// leafMargin covers a client whose clock is off, at both ends of a leaf's life.
	leafMargin = time.Hour
)

// Issuer returns the current intermediate's chain and key.
type Issuer func() ([]*x509.Certificate, crypto.Signer)

// Certificates makes the certificates that agents see in place of sellers'.
type Certificates struct {
	issuer Issuer
	key    *ecdsa.PrivateKey
	leaves *lru.Cache[string, *tls.Certificate]
}

// NewCertificates makes one key, which all leaves share and no disk ever sees.
func NewCertificates(issuer Issuer) (*Certificates, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	leaves, err := lru.New[string, *tls.Certificate](cachedLeaves)
	return &Certificates{issuer, key, leaves}, err
}

func (c *Certificates) leaf(host string) (*tls.Certificate, error) {
	if leaf, found := c.leaves.Get(host); found && time.Until(leaf.Leaf.NotAfter) > leafMargin {
		return leaf, nil
	}
	// The intermediate is renewed every few days, so it is fetched for each leaf.
	chain, signer := c.issuer()
	template := &x509.Certificate{
		Subject:               pkix.Name{Organization: []string{"safe4"}},
		NotBefore:             time.Now().Add(-leafMargin),
		NotAfter:              time.Now().Add(min(leafLife, time.Until(chain[0].NotAfter))),
		KeyUsage:              x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		BasicConstraintsValid: true,
	}
	if address := net.ParseIP(host); address != nil {
		template.IPAddresses = []net.IP{address}
	} else {
		template.DNSNames = []string{host}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, chain[0], &c.key.PublicKey, signer)
	if err != nil {
		return nil, err
	}
	leaf := &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: c.key}
	if leaf.Leaf, err = x509.ParseCertificate(der); err != nil {
		return nil, err
	}
	for _, intermediate := range chain {
		leaf.Certificate = append(leaf.Certificate, intermediate.Raw)
	}
	c.leaves.Add(host, leaf)
	return leaf, nil
}
