package testserver

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"
)

// RedisTLS is [Redis] speaking only TLS, to clients that have a certificate. One
// self-signed pair, cert.pem and key.pem in its Dir, serves as authority, server and client.
func RedisTLS(args ...string) Spec {
	return Spec{
		Prepare: writeRedisCertificate,
		Command: func(s *Server) (*exec.Cmd, error) {
			return Redis(append([]string{
				"--port", "0", "--tls-port", strconv.Itoa(s.Port),
				"--tls-ca-cert-file", "cert.pem", "--tls-cert-file", "cert.pem", "--tls-key-file", "key.pem",
			}, args...)...).Command(s)
		},
		URL: func(s *Server) string {
			cert, key := filepath.Join(s.Dir, "cert.pem"), filepath.Join(s.Dir, "key.pem")
			return "rediss://" + s.Addr() + "?" + url.Values{"ca": {cert}, "cert": {cert}, "key": {key}}.Encode()
		},
	}
}

func writeRedisCertificate(s *Server) error {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "hostler test"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		return err
	}
	key, err := x509.MarshalPKCS8PrivateKey(private)
	if err != nil {
		return err
	}
	write := func(name, kind string, der []byte) error {
		return os.WriteFile(filepath.Join(s.Dir, name), pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600)
	}
	return errors.Join(write("cert.pem", "CERTIFICATE", cert), write("key.pem", "PRIVATE KEY", key))
}
