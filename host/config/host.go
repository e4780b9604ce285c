package config

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/hostler-dev/hostler/internal/text"
)

// minToken is the length below which a token could be guessed over the network.
const minToken = 16

func defaultHost() Host {
	// The name is only a label, so a machine that has none can still work.
	name, _ := os.Hostname()
	return Host{Name: cmp.Or(name, "host"), DrainTimeout: 25 * time.Second}
}

func decodeHost(b *block) Host {
	h := defaultHost()
	read(b, "name", &h.Name, asWord)
	read(b, "drain_timeout", &h.DrainTimeout, asDuration(0))
	read(b, "listen", &h.Listen, asAddress)
	read(b, "token", &h.Token, asToken)
	if read(b, "enqueue_token", &h.EnqueueToken, asToken) && h.EnqueueToken == h.Token {
		b.refuse("enqueue_token", "enqueue_token must differ from token, which may do everything")
	}
	h.Certificate = decodeCertificate(b)
	b.nested("rotate", h.Rotate.decode)
	return h
}

var asAddress = fromText(func(s string) (string, error) {
	_, port, err := net.SplitHostPort(s)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return "", errors.New(`must be an address and a port, such as "127.0.0.1:7420" or ":7420"`)
	}
	return s, nil
})

// asToken drops surrounding white space, which a header would lose.
var asToken = fromText(func(s string) (string, error) {
	switch s = strings.TrimSpace(s); {
	case len(s) < minToken:
		return "", fmt.Errorf(`must be at least %d characters long; "openssl rand -hex 24" makes one`, minToken)
	case strings.ContainsFunc(s, func(r rune) bool { return r <= ' ' || r > '~' }):
		return "", errors.New("may hold only printable ASCII without spaces, since it is sent in a header")
	}
	return s, nil
})

// decodeCertificate reads the files only for a command that runs jobs, since others
// may run where the key is not, or as a user who may not read it.
func decodeCertificate(b *block) *tls.Certificate {
	var certFile, keyFile string
	read(b, "tls_cert", &certFile, asWord)
	read(b, "tls_key", &keyFile, asWord)
	switch {
	case b.has("tls_cert") && !b.has("tls_key"):
		b.refuse("tls_cert", "tls_cert needs tls_key")
	case b.has("tls_key") && !b.has("tls_cert"):
		b.refuse("tls_key", "tls_key needs tls_cert")
	case b.has("tls_cert") && !b.has("listen"):
		b.refuse("tls_cert", "tls_cert needs listen")
	case strings.Contains(certFile+keyFile, "-----BEGIN"):
		// The error of opening such a path would show the key.
		b.refuse("tls_cert", "tls_cert and tls_key are the paths of files, not their contents")
	case certFile != "" && keyFile != "" && b.loader.options.Work:
		pair, err := loadKeyPair(b.loader.absolute(b.start, certFile), b.loader.absolute(b.start, keyFile))
		if err == nil {
			return &pair
		}
		b.refuse("tls_cert", "cannot use tls_cert and tls_key: %v", err)
	}
	return nil
}

// loadKeyPair is tls.LoadX509KeyPair for files that may start with a byte order mark.
func loadKeyPair(certFile, keyFile string) (tls.Certificate, error) {
	var contents [2][]byte
	for index, path := range []string{certFile, keyFile} {
		data, err := os.ReadFile(path)
		if err == nil {
			contents[index], err = text.DecodeFile(data)
		}
		if err != nil {
			return tls.Certificate{}, err
		}
	}
	return tls.X509KeyPair(contents[0], contents[1])
}
