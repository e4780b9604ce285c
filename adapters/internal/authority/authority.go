// Package authority reads the certificates that a backend's URL says to trust.
package authority

import (
	"crypto/x509"
	"fmt"
	"os"
)

// Load reads a PEM file, which must hold at least one certificate.
func Load(path string) (*x509.CertPool, error) {
	pem, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s holds no PEM certificate", path)
	}
	return roots, nil
}
