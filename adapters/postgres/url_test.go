package postgres

import (
	"crypto/tls"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hostler-dev/hostler/adapters"
)

func loadURL(raw string) (*settings, *config, error) {
	s, err := parseURL(adapters.Options{URL: raw, Dir: "/etc/hostler"})
	if err != nil {
		return nil, nil, err
	}
	c, err := s.validate()
	return s, c, err
}

func TestProviderURLs(t *testing.T) {
	for query, expected := range map[string]string{
		"":                                 `"" [] 10`,
		"schema=public&connection_limit=1": `"" ["public"] 1`,
		"schema=MyApp&pool_timeout=0&sslaccept=strict":                                    `"verify-full" ["MyApp"] 10`,
		"pgbouncer=true&sslmode=require&supa=base-pooler.x":                               `"require" [] 10`,
		"sslmode=require&channel_binding=require&options=endpoint%3Dep-1":                 `"require" [] 10`,
		"pool=5&encoding=unicode&prepared_statements=false&schema_search_path=a,b":        `"" ["a" "b"] 5`,
		"conn_max_age=600&options=-c%20search_path%3Da,%5C%20B%20-c%20work_mem%3D1MB":     `"" ["a" "b"] 10`,
		"serverVersion=16&charset=utf8":                                                   `"" [] 10`,
		"ssl=true&sslfactory=org.postgresql.ssl.NonValidatingFactory&currentSchema=app":   `"require" ["app"] 10`,
		"user=a@b&password=c&ApplicationName=d&targetServerType=primary&connectTimeout=5": `"" [] 10`,
		"sslmode=no-verify":            `"require" [] 10`,
		"sslmode=prefer&requiressl=1":  `"require" [] 10`,
		"sslmode=verify-full&ssl=true": `"verify-full" [] 10`,
		"keepalives=1&tcp_user_timeout=9000&gssencmode=disable&client_encoding=UTF8&sslcompression=0&replication=off&service=a": `"" [] 10`,
	} {
		s, c, err := loadURL("postgresql://u:p@db.example.com/app?" + query)
		if err != nil {
			t.Errorf("%s: %v", query, err)
			continue
		}
		if actual := fmt.Sprintf("%q %q %d", s.parameters["sslmode"], c.searchPath, c.MaxConns); actual != expected {
			t.Errorf("%s: got %s, expected %s", query, actual, expected)
		}
		// A pooler rejects other startup parameters.
		for name, value := range c.ConnConfig.RuntimeParams {
			if name != "application_name" && name != "options" || strings.Contains(value, "search_path") {
				t.Errorf("%s: sends %s=%s", query, name, value)
			}
		}
	}
}

func TestHosts(t *testing.T) {
	for raw, expected := range map[string]string{
		"postgres://u:p@%2Fvar%2Frun%2Fpostgresql/app": "/var/run/postgresql:5432 false",
		"postgres:///app?host=/cloudsql/a:b:c":         "/cloudsql/a:b:c:5432 false",
		"postgres://u@a.example.com:1,b.example.com":   "a.example.com:1 true",
		"postgres://[::1]:1,[::2]:2/app":               "::1:1 true",
		"postgres://[::1]:1/app":                       "::1:1 false",
		"postgres:///app?hostaddr=127.0.0.2":           "127.0.0.2:5432 false",
	} {
		_, c, err := loadURL(raw)
		if err != nil {
			t.Errorf("%s: %v", raw, err)
		} else if actual := fmt.Sprintf("%s:%d %t", c.ConnConfig.Host, c.ConnConfig.Port, c.ConnConfig.ValidateConnect != nil); actual != expected {
			t.Errorf("%s: got %s, expected %s", raw, actual, expected)
		}
	}
}

func TestMappedParameters(t *testing.T) {
	s, c, err := loadURL("postgres://db.example.com/app?hostaddr=127.0.0.2&keepalives_idle=7&ssl_min_protocol_version=TLSv1.3" +
		"&fallback_application_name=worker&sslaccept=strict&sslcert=ca.pem")
	if err != nil {
		t.Fatal(err)
	}
	conn := c.ConnConfig
	addresses, err := conn.LookupFunc(t.Context(), conn.Host)
	if err != nil || !slices.Equal(addresses, []string{"127.0.0.2"}) || conn.TLSConfig.ServerName != "db.example.com" {
		t.Errorf("the host %q resolves to %q, %v", conn.TLSConfig.ServerName, addresses, err)
	}
	if s.keepAlive.Idle != 7*time.Second || conn.TLSConfig.MinVersion != tls.VersionTLS13 ||
		conn.RuntimeParams["application_name"] != "worker" || s.parameters["sslrootcert"] != "/etc/hostler/ca.pem" {
		t.Errorf("the settings are %+v", s)
	}
}

func FuzzExtractSearchPath(f *testing.F) {
	f.Add("app", `Odd "name", too`)
	f.Fuzz(func(t *testing.T, first, second string) {
		if first == "" || second == "" || strings.ContainsAny(first+second, "?\x00") {
			return
		}
		schemas, err := extractSearchPath(map[string]string{"search_path": dialect.Quote(first) + ", " + dialect.Quote(second)})
		if err != nil || !slices.Equal(schemas, []string{first, second}) {
			t.Errorf("got %q, %v", schemas, err)
		}
	})
}
