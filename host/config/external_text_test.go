package config_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/hostler-dev/hostler/host/config"
	"github.com/hostler-dev/hostler/job"
	"github.com/hostler-dev/hostler/sdk/protocol"
)

const secretEverywhere = `
variable "secret" {}
locals { secret = SOURCE }
backend "main" { url = "memory:${local.secret}-1" }
signing { keys = [local.secret] }
host { token = local.secret }
executor "e" {
  plugin = "http"
  args   = ["--token=${local.secret}"]
  env    = { TOKEN = SOURCE }
  config {
    headers = { Authorization = "Bearer ${local.secret}" }
    keys    = [SOURCE]
  }
}
queue "q" { executor = "e" }
`

// loadWithSecret makes content available as secret.txt, $SECRET and var.secret.
func loadWithSecret(t *testing.T, source, content string) *config.Config {
	t.Helper()
	directory := t.TempDir()
	if err := os.WriteFile(filepath.Join(directory, "secret.txt"), []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("SECRET", content)
	options := working()
	options.Vars = map[string]string{"secret": content}
	loaded, err := config.Parse(filepath.Join(directory, "hostler.hcl"), []byte(source), options)
	if err != nil {
		t.Fatalf("%q: %v", content, err)
	}
	return loaded
}

var externalSources = []string{`file("secret.txt")`, `env("SECRET")`, `var.secret`}

func TestSecretFromAFileWorksLikeItsCleanForm(t *testing.T) {
	producerKeys, err := job.NewKeys([]byte(key))
	if err != nil {
		t.Fatal(err)
	}
	schema := []*protocol.Setting{{Name: "headers", Type: "map(string)"}, {Name: "keys", Type: "list(string)"}}
	expected := []string{"memory:" + key + "-1", key, "--token=" + key, key, `{"headers":{"Authorization":"Bearer ` + key + `"},"keys":["` + key + `"]}`}
	for _, source := range externalSources {
		for _, content := range []string{key + "\n", key + "\r\n", key + "\r", key + "\n\n", "\uFEFF" + key + "\r\n"} {
			loaded := loadWithSecret(t, strings.ReplaceAll(secretEverywhere, "SOURCE", source), content)
			executor := loaded.Executors[0]
			settings, err := executor.EncodeSettings(schema)
			actual := []string{loaded.Backends[0].URL, loaded.Host.Token, executor.Args[0], executor.Env["TOKEN"], string(settings)}
			if diff := cmp.Diff(expected, actual); err != nil || diff != "" {
				t.Errorf("%s = %q: %v\n%s", source, content, err, diff)
			}
			if !loaded.Keys.VerifyRecord("name", nil, producerKeys.SignRecord("name", nil)) {
				t.Errorf("%s = %q does not verify the producer's signature", source, content)
			}
		}
	}
}

func TestPayloadsAndMultilineTextKeepTheFinalNewline(t *testing.T) {
	const template = backend + `
variable "secret" {}
locals { text = SOURCE }
executor "e" {
  plugin = "http"
  env    = { TEXT = local.text, LITERAL = "a\n" }
}
queue "q" { executor = "e" }
schedule "s" {
  cron         = "@daily"
  queue        = "q"
  payload_text = local.text
}`
	for _, source := range externalSources {
		for content, expectedVariable := range map[string]string{"a\n": "a", "a\nb\n": "a\nb\n"} {
			loaded := loadWithSecret(t, strings.ReplaceAll(template, "SOURCE", source), content)
			env := loaded.Executors[0].Env
			if payload := string(loaded.Schedules[0].Job.Payload); payload != content || env["TEXT"] != expectedVariable || env["LITERAL"] != "a\n" {
				t.Errorf("%s = %q: got payload %q and env %q", source, content, payload, env)
			}
		}
	}
}

func TestEmptyListIsAnEmptyMap(t *testing.T) {
	loaded := parse(t, backend+`executor "e" {
  plugin = "http"
  env    = jsondecode("[]")
  config { headers = [] }
}`, working())
	settings, err := loaded.Executors[0].EncodeSettings([]*protocol.Setting{{Name: "headers", Type: "map(string)"}})
	if err != nil || string(settings) != `{"headers":{}}` {
		t.Errorf("got %s, %v", settings, err)
	}
}

func TestTLSFilesMayHaveAByteOrderMark(t *testing.T) {
	publicKey, privateKey, keyError := ed25519.GenerateKey(nil)
	certificate, certificateError := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, publicKey, privateKey)
	encodedKey, encodingError := x509.MarshalPKCS8PrivateKey(privateKey)
	if err := errors.Join(keyError, certificateError, encodingError); err != nil {
		t.Fatal(err)
	}
	blocks := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encodedKey})
	blocks = append(blocks, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})...)
	const source = backend + `variable "secret" {}
host {
  listen   = "127.0.0.1:0"
  tls_cert = "secret.txt"
  tls_key  = "secret.txt"
}`
	if loaded := loadWithSecret(t, source, "\uFEFF"+strings.ReplaceAll(string(blocks), "\n", "\r\n")); loaded.Host.Certificate == nil {
		t.Error("no certificate was loaded")
	}
}
