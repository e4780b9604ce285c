package job_test

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"strings"
	"testing"

	"github.com/hostler-dev/hostler/job"
)

// keysOf makes a key from each letter.
func keysOf(t testing.TB, letters string) *job.Keys {
	t.Helper()
	var secrets [][]byte
	for _, letter := range []byte(letters) {
		secrets = append(secrets, bytes.Repeat([]byte{letter}, job.MinKeySize))
	}
	keys, err := job.NewKeys(secrets...)
	if err != nil {
		t.Fatal(err)
	}
	return keys
}

func TestFirstKeySignsAndAllVerify(t *testing.T) {
	for _, test := range []struct {
		signs, verifies string
		want            error
	}{{"a", "a", nil}, {"a", "ba", nil}, {"ba", "b", nil}, {"ba", "a", job.ErrBadSignature}, {"a", "bc", job.ErrBadSignature}} {
		if err := keysOf(t, test.verifies).Verify(encodeBody(t, fullBody(), keysOf(t, test.signs))); !errors.Is(err, test.want) {
			t.Errorf("%+v: got %v", test, err)
		}
	}
	if err := keysOf(t, "a").Verify(encodeBody(t, fullBody(), nil)); !errors.Is(err, job.ErrUnsigned) {
		t.Errorf("an unsigned body gave %v", err)
	}
}

func TestSignatureIsAPlainHMAC(t *testing.T) {
	data := encodeBody(t, fullBody(), keysOf(t, "a"))
	mac := hmac.New(sha256.New, bytes.Repeat([]byte("a"), job.MinKeySize))
	mac.Write(data[:3])
	mac.Write(data[4+sha256.Size:])
	if !bytes.Equal(mac.Sum(nil), data[4:4+sha256.Size]) {
		t.Error("the signature is not the HMAC-SHA256 of the magic, the version and the message")
	}
}

func TestAnyChangeBreaksTheSignature(t *testing.T) {
	keys := keysOf(t, "a")
	data := encodeBody(t, fullBody(), keys)
	for i := range data {
		for bit := range 8 {
			changed := bytes.Clone(data)
			changed[i] ^= 1 << bit
			if keys.Verify(changed) == nil {
				t.Errorf("bit %d of byte %d is not covered", bit, i)
			}
		}
		if keys.Verify(data[:i]) == nil {
			t.Errorf("the first %d bytes pass", i)
		}
	}
	if keys.Verify(append(bytes.Clone(data), 0)) == nil || keys.Verify(data) != nil {
		t.Error("only the unchanged body should pass")
	}
}

func TestWeakKeysAreRefusedWithoutBeingShown(t *testing.T) {
	if _, err := job.NewKeys(); err == nil {
		t.Error("no keys were accepted")
	}
	_, err := job.NewKeys(make([]byte, job.MinKeySize), []byte("SECRET"))
	if err == nil || !strings.Contains(err.Error(), "key 2") || strings.Contains(err.Error(), "SECRET") {
		t.Errorf("got %v", err)
	}
}
