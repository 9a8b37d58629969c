package caddymodule

import (
	"crypto"
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"

	"github.com/caddyserver/caddy/v2/caddyconfig"
	"github.com/caddyserver/caddy/v2/modules/caddypki"
	"github.com/caddyserver/caddy/v2/modules/filestorage"

	"github.com/safe4-proxy/safe4/internal/datadir"
	"github.com/safe4-proxy/safe4/internal/proxy"
)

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
