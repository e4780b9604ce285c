package config_test

import (
	"strings"
	"testing"
)

func TestUnsafeWaysToServeAreRefused(t *testing.T) {
	for arguments, want := range map[string]string{
		`token = "secret"`: "at least 16", `token = "secret with some spaces"`: "without spaces", `listen = "7420"`: "an address and a port",
		"token = \"secret-0123456789\"\nenqueue_token = \"secret-0123456789\"": "must differ",
		`tls_cert = "a"`: "needs tls_key",
		"listen = \":1\"\ntls_cert = \"a\"\ntls_key = \"b\"":                 "no such file",
		"listen = \":1\"\ntls_cert = \"a\"\ntls_key = \"-----BEGIN secret\"": "paths of files",
	} {
		got := problems(t, "backend \"main\" {\nurl = \"memory:\"\n}\nhost {\n"+arguments+"\n}", working())
		if !strings.Contains(got, want) || strings.Contains(got, "secret") {
			t.Errorf("%s: got %s", arguments, got)
		}
	}
}
