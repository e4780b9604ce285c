package mysql

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json/v2"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/adapters/internal/authority"
	"github.com/hostler-dev/hostler/adapters/internal/sqlurl"
)

// tlsMode is ordered from the weakest to the strictest.
type tlsMode int

const (
	tlsUnset tlsMode = iota
	tlsDisabled
	tlsPreferred
	tlsRequired
	tlsVerifyCA
	tlsVerifyIdentity
)

// getSSLMode reads the parameter ssl, which Node.js clients write as JSON.
func getSSLMode(p *sqlurl.Parameters) tlsMode {
	if !strings.HasPrefix(p.Values["ssl"], "{") {
		return sqlurl.GetChoice(p, "ssl", sqlurl.NewBooleanChoices(tlsRequired, tlsDisabled))
	}
	options := struct {
		RejectUnauthorized bool `json:"rejectUnauthorized"`
	}{true}
	if json.Unmarshal([]byte(p.Values["ssl"]), &options, json.RejectUnknownMembers(true)) != nil {
		p.Reject("ssl", `must be true, false or {"rejectUnauthorized":BOOLEAN}`)
	}
	if options.RejectUnauthorized {
		return tlsVerifyIdentity
	}
	return tlsRequired
}

// resolveTLSMode returns the strictest mode that any parameter asks for.
func resolveTLSMode(p *sqlurl.Parameters) tlsMode {
	requested := map[string]tlsMode{
		"ssl": getSSLMode(p),
		// Connector/J's useSSL does not verify the server.
		"useSSL": sqlurl.GetChoice(p, "useSSL", sqlurl.NewBooleanChoices(tlsRequired, tlsDisabled)),
	}
	for name, choices := range map[string]map[string]tlsMode{
		"tls": {"false": tlsDisabled, "preferred": tlsPreferred, "skip-verify": tlsRequired, "true": tlsVerifyIdentity},
		"ssl-mode": {
			"disabled": tlsDisabled, "disable": tlsDisabled, "preferred": tlsPreferred, "prefer": tlsPreferred,
			"required": tlsRequired, "require": tlsRequired, "trust": tlsRequired, "verify_ca": tlsVerifyCA, "verify-ca": tlsVerifyCA,
			"verify_identity": tlsVerifyIdentity, "verify-full": tlsVerifyIdentity,
		},
		"sslaccept":           {"strict": tlsVerifyIdentity, "accept_invalid_certs": tlsRequired},
		"requireSSL":          sqlurl.NewBooleanChoices(tlsRequired, tlsUnset),
		"ssl_verify_cert":     sqlurl.NewBooleanChoices(tlsVerifyCA, tlsUnset),
		"ssl_verify_identity": sqlurl.NewBooleanChoices(tlsVerifyIdentity, tlsUnset),
	} {
		requested[name] = sqlurl.GetChoice(p, name, choices)
	}
	// ssl=true verifies the server in Node.js and MariaDB's clients, unless told otherwise.
	isTrustExplicit := sqlurl.GetChoice(p, "trustServerCertificate", sqlurl.NewBooleanChoices(true, false)) ||
		cmp.Or(p.Values["tls"], p.Values["ssl-mode"], p.Values["sslaccept"], p.Values["ssl_verify_cert"], p.Values["ssl_verify_identity"]) != ""
	if requested["ssl"] == tlsRequired && !strings.HasPrefix(p.Values["ssl"], "{") && !isTrustExplicit {
		requested["ssl"] = tlsVerifyIdentity
	}
	for name, implied := range map[string]tlsMode{"tls_ca": tlsVerifyIdentity, "ssl-ca": tlsVerifyCA, "ssl-cert": tlsRequired} {
		if p.Values[name] != "" {
			requested[name] = implied
		}
	}
	if p.Values["tls_ca"] != "" && requested["tls"] != tlsUnset && requested["tls"] != tlsVerifyIdentity {
		p.Reject("tls_ca", "needs tls=true")
	}
	modes := slices.Collect(maps.Values(requested))
	for _, name := range slices.Sorted(maps.Keys(requested)) {
		if requested[name] >= tlsRequired && slices.Contains(modes, tlsDisabled) {
			p.Reject(name, "needs TLS, which another parameter disables")
		}
	}
	return slices.Max(modes)
}

// getTLSVersionRange returns zeroes, which are Go's defaults, if the URL lists no version.
func getTLSVersionRange(p *sqlurl.Parameters) (lowest, highest uint16) {
	versions := map[string]uint16{"TLSv1": tls.VersionTLS10, "TLSv1.1": tls.VersionTLS11, "TLSv1.2": tls.VersionTLS12, "TLSv1.3": tls.VersionTLS13}
	for name := range strings.FieldsFuncSeq(p.Values["tls-version"], func(r rune) bool { return strings.ContainsRune("[], ", r) }) {
		version, ok := versions[name]
		if !ok {
			p.Reject("tls-version", "must list versions such as TLSv1.2,TLSv1.3")
		}
		lowest, highest = min(cmp.Or(lowest, version), version), max(highest, version)
	}
	return lowest, highest
}

// configureTLS reads no file: each new connection loads the certificates.
func configureTLS(c *mysql.Config, p *sqlurl.Parameters, host string, options adapters.Options) error {
	// Prisma's sslcert, which has no key, is the certificate authority.
	if p.Values["ssl-key"] == "" && p.Values["ssl-ca"] == "" {
		p.Values["ssl-ca"], p.Values["ssl-cert"] = p.Values["ssl-cert"], ""
	}
	caPath, certPath, keyPath := cmp.Or(p.Values["tls_ca"], p.Values["ssl-ca"]), p.Values["ssl-cert"], p.Values["ssl-key"]
	if (certPath == "") != (keyPath == "") {
		p.Reject("ssl-cert", "and ssl-key must be set together")
	}
	mode := resolveTLSMode(p)
	minVersion, maxVersion := getTLSVersionRange(p)
	isLocal := c.Net == "unix" || host == "localhost" || net.ParseIP(host).IsLoopback()
	if mode == tlsDisabled || mode == tlsUnset && isLocal {
		return nil
	}
	// The system's authorities sign for anyone, so with them only the name proves anything.
	if mode == tlsVerifyCA && caPath == "" {
		mode = tlsVerifyIdentity
	}
	c.TLS = &tls.Config{ServerName: host, InsecureSkipVerify: mode < tlsVerifyIdentity, MinVersion: minVersion, MaxVersion: maxVersion}
	c.AllowFallbackToPlaintext = mode < tlsRequired
	// The driver passes this function a copy of c and of c.TLS.
	return c.Apply(mysql.BeforeConnect(func(_ context.Context, c *mysql.Config) (err error) {
		if caPath != "" {
			if c.TLS.RootCAs, err = authority.Load(options.Path(caPath)); err != nil {
				return fmt.Errorf("load the certificate authority: %w", err)
			}
		}
		if mode == tlsVerifyCA {
			c.TLS.VerifyConnection = newChainVerifier(c.TLS.RootCAs)
		}
		if certPath != "" {
			certificate, err := tls.LoadX509KeyPair(options.Path(certPath), options.Path(keyPath))
			if err != nil {
				return fmt.Errorf("load ssl-cert and ssl-key: %w", err)
			}
			c.TLS.Certificates = []tls.Certificate{certificate}
		}
		return nil
	}))
}

// newChainVerifier checks the server's certificate against roots, but not its name.
func newChainVerifier(roots *x509.CertPool) func(tls.ConnectionState) error {
	return func(state tls.ConnectionState) error {
		options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
		for _, certificate := range state.PeerCertificates[1:] {
			options.Intermediates.AddCert(certificate)
		}
		_, err := state.PeerCertificates[0].Verify(options)
		return err
	}
}
