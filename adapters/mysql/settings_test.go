package mysql_test

import (
	"crypto/x509"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hostler-dev/hostler/adapters/internal/sqltest"
)

// writeCertificate writes a self-signed certificate for 127.0.0.1, and its key.
func writeCertificate(t *testing.T) (certPath, keyPath string) {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	sqltest.Check(t, err)
	dir := t.TempDir()
	certPath, keyPath = filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem")
	sqltest.Check(t, os.WriteFile(certPath, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	sqltest.Check(t, os.WriteFile(keyPath, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	return certPath, keyPath
}

func TestServerSettings(t *testing.T) {
	t.Parallel()
	certPath, keyPath := writeCertificate(t)
	target, server := start(t, "--log-bin=binlog", "--server-id=1", "--ssl-cert="+certPath, "--ssl-key="+keyPath)
	socketPath := filepath.Join(server.Dir, "socket")
	target.Exec(t, "CREATE USER worker REQUIRE SSL; GRANT ALL ON hostler.* TO worker")
	newWorker := func(host, query string) sqltest.Target {
		worker := target
		worker.URL = strings.Replace(target.URL, "root@127.0.0.1", "worker@"+host, 1) + "?" + query
		return worker
	}

	t.Run("TLS", func(t *testing.T) {
		for _, worker := range []sqltest.Target{
			newWorker("127.0.0.1", "ssl-mode=REQUIRED&connection_limit=1"),
			newWorker("127.0.0.1", "sslaccept=strict&sslcert="+certPath),
			newWorker("127.0.0.1", "tls_ca="+certPath),
		} {
			sqltest.Exercise(t, worker.Open(t, "encrypted"))
		}
		// With a socket, the host is only the name that the certificate must have.
		sqltest.Exercise(t, newWorker("other.invalid", "ssl-mode=VERIFY_CA&ssl-ca="+certPath+"&socket="+socketPath).Open(t, "encrypted"))
		newWorker("other.invalid", "ssl-mode=VERIFY_IDENTITY&ssl-ca="+certPath+"&socket="+socketPath).ExpectPingError(t, "other.invalid")
		newWorker("127.0.0.1", "ssl-mode=VERIFY_CA").ExpectPingError(t, "unknown authority")
		newWorker("127.0.0.1", "ssl-mode=DISABLED").ExpectPingError(t, "Access denied")
	})

	t.Run("ReadOnly", func(t *testing.T) {
		worker := newWorker("127.0.0.1", "ssl-mode=REQUIRED")
		q := sqltest.Queue(t, worker.Open(t, "replica"))
		sqltest.Push(t, q, sqltest.Jobs(1)...)
		target.Exec(t, "SET GLOBAL read_only = 1")
		worker.ExpectPingError(t, "read_only")
		if _, err := q.Push(t.Context(), sqltest.Jobs(1)); err == nil || !strings.Contains(err.Error(), "read-only") {
			t.Errorf("Push returned %v", err)
		}
		target.Exec(t, "SET GLOBAL read_only = 0")
		sqltest.Push(t, q, sqltest.Jobs(1)...)
	})

	t.Run("StatementBinlog", func(t *testing.T) {
		target.Exec(t, "SET GLOBAL binlog_format = 'STATEMENT'")
		target.ExpectPingError(t, "binlog_format")
	})
}
