package mysql

import (
	"strings"
	"testing"
	"time"

	"github.com/hostler-dev/hostler/adapters"
)

func TestProviderURLs(t *testing.T) {
	for query, expected := range map[string]string{
		"":                                  "optional",
		"ssl-mode=REQUIRED&charset=utf8mb4": "required",
		"ssl-mode=DISABLED":                 "disabled",
		"ssl-mode=VERIFY_CA":                "verified",
		"sslaccept=strict&pool_timeout=0":   "verified",
		`ssl={"rejectUnauthorized":true}`:   "verified",
		`ssl={"rejectUnauthorized":false}`:  "required",
		"ssl=true":                          "verified",
		"tls=true&interpolateParams=true&parseTime=true&loc=UTC":       "verified",
		"tls=preferred&sslMode=VERIFY_IDENTITY":                        "verified",
		"reconnect=true&encoding=utf8mb4&timeout=5000":                 "optional",
		"serverVersion=8.0&collation=utf8mb4_unicode_ci":               "optional",
		"useSSL=false&allowPublicKeyRetrieval=true&serverTimezone=UTC": "disabled",
		"useSSL=true&enabledTLSProtocols=TLSv1.2":                      "required",
		"useSSL=true&requireSSL=true&verifyServerCertificate=true":     "verified",
	} {
		c, _, err := parseURL(adapters.Options{URL: "mariadb://u:p@db.example.com/app?" + query})
		actual := "verified"
		switch {
		case err != nil:
			actual = err.Error()
		case c.TLS == nil:
			actual = "disabled"
		case c.AllowFallbackToPlaintext:
			actual = "optional"
		case c.TLS.InsecureSkipVerify:
			actual = "required"
		}
		if actual != expected {
			t.Errorf("%s: TLS is %s, expected %s", query, actual, expected)
		}
	}
}

func TestMappedParameters(t *testing.T) {
	c, maxConnections, err := parseURL(adapters.Options{URL: "mysql:///app?user=a@b&password=c&unix_socket=/run/s&connection_limit=3&connectTimeout=1500"})
	if err != nil || c.User != "a@b" || c.Passwd != "c" || c.Addr != "/run/s" || maxConnections != 3 || c.Timeout != 1500*time.Millisecond {
		t.Errorf("got %+v, %d, %v", c, maxConnections, err)
	}
}

func TestServerVersions(t *testing.T) {
	for version, isSupported := range map[string]bool{
		"5.7.44-log": false, "8.0.36": true, "10.5.29-MariaDB": false, "10.11.19-MariaDB-0+deb12u1": true, "5.5.5-11.4.2-MariaDB": true,
	} {
		_, err := serverSettings{version: version, readOnly: "0"}.evaluate()
		if isSupported != (err == nil) || err != nil && !strings.Contains(err.Error(), "SKIP LOCKED") {
			t.Errorf("%s: got %v", version, err)
		}
	}
}
