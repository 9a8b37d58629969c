package caddymodule

import (
	"bytes"
	"crypto"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"time"

	"github.com/caddyserver/caddy/v2/caddyconfig"
	"github.com/caddyserver/caddy/v2/modules/caddypki"
	"github.com/caddyserver/caddy/v2/modules/filestorage"

	"github.com/safe4-proxy/safe4/internal/config"
	"github.com/safe4-proxy/safe4/internal/datadir"
	"github.com/safe4-proxy/safe4/internal/proxy"
)

// CA names two PEM files.
type CA struct {
	Certificate string `json:"certificate"`
	Key         string `json:"key"`
}

// provision refuses a root that would load, and then fail every agent's handshake.
func (c *CA) provision() (err error) {
	var content [2][]byte
	for i, path := range []*string{&c.Certificate, &c.Key} {
		if *path, err = Expand(*path); err != nil {
			return err
		} else if content[i], err = os.ReadFile(*path); err != nil {
			return err
		} else if err := config.CheckSaved(*path, content[i], false); err != nil {
			return err
		}
	}
	pair, err := tls.X509KeyPair(content[0], content[1])
	if err != nil {
		return err
	}
	switch root := pair.Leaf; {
	case !root.IsCA || root.KeyUsage != 0 && root.KeyUsage&x509.KeyUsageCertSign == 0:
		return fmt.Errorf("%s may not sign certificates: it needs CA:TRUE and keyCertSign", c.Certificate)
	case root.MaxPathLenZero:
		return fmt.Errorf("%s has pathlen:0, and safe4 signs with an intermediate: it needs pathlen:1 or none", c.Certificate)
	case time.Now().After(root.NotAfter):
		return fmt.Errorf("%s expired on %s", c.Certificate, root.NotAfter.Format(time.DateOnly))
	case bytes.Contains(content[1], []byte("BEGIN EC PARAMETERS")):
		return fmt.Errorf("%[1]s must hold the key alone, as `openssl pkey -in %[1]s` prints it", c.Key)
	}
	return nil
}

// startAuthority runs a CA of Caddy's in the data folder. It is not part of the
// configuration's pki app, so no setting there and no `trust` command can put
// it into the system's trust store.
func (a *App) startAuthority() (*proxy.Certificates, error) {
	name := appName
	authority := &caddypki.CA{
		Name:         "safe4 egress",
		InstallTrust: new(false),
		StorageRaw:   caddyconfig.JSONModuleObject(filestorage.FileStorage{Root: string(a.dir)}, "module", "file_system", nil),
	}
	if a.CA != nil {
		authority.Root = &caddypki.KeyPair{Certificate: a.CA.Certificate, PrivateKey: a.CA.Key}
		// An intermediate that is stored belongs to one root, so each root has its own folder.
		root, err := os.ReadFile(a.CA.Certificate)
		if err != nil {
			return nil, err
		}
		name += fmt.Sprintf("-%.8x", sha256.Sum256(root))
	}
	pki := &caddypki.PKI{CAs: map[string]*caddypki.CA{name: authority}}
	if err := pki.Provision(a.ctx); err != nil {
		return nil, err
	}
	// This renews the intermediate until the configuration ends.
	if err := pki.Start(); err != nil {
		return nil, err
	}
	root := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: authority.RootCertificate().Raw})
	if err := a.dir.Write(datadir.CAFile, root, 0o644); err != nil {
		return nil, err
	}
	return proxy.NewCertificates(func() ([]*x509.Certificate, crypto.Signer) {
		return authority.IntermediateCertificateChain(), authority.IntermediateKey()
	})
}
