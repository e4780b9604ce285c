package job_test

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/hostler-dev/hostler/job"
)

const textKey = "0123456789abcdef0123456789abcdef"

func newKeys(t *testing.T, secrets ...string) *job.Keys {
	t.Helper()
	var keys [][]byte
	for _, secret := range secrets {
		keys = append(keys, []byte(secret))
	}
	result, err := job.NewKeys(keys...)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// signWithExactKey replaces the signature of body with the HMAC under the exact bytes of key.
func signWithExactKey(body []byte, key string) []byte {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write(body[:3])
	mac.Write(body[4+sha256.Size:])
	return slices.Concat(body[:4], mac.Sum(nil), body[4+sha256.Size:])
}

func TestFormsOfATextKeyAgree(t *testing.T) {
	utf16 := "\xff\xfe" + strings.Join(strings.Split(textKey+"\r\n", ""), "\x00") + "\x00"
	for _, forms := range [][]string{
		{textKey, textKey + "\n", textKey + "\r\n", textKey + "\r", textKey + "\n\n", "\uFEFF" + textKey, "\uFEFF" + textKey + "\r\n", utf16},
		{textKey, textKey + " \r\n", textKey + "\n  \n", "\n\t" + textKey},
		{"clé " + textKey, "clé " + textKey + "\n"},
		{textKey + "\nmore", textKey + "\nmore\n", textKey + "\r\nmore\r\n", textKey + "\r\nmore\r"},
	} {
		for _, signingForm := range forms {
			signer := newKeys(t, signingForm)
			body, signature := encodeBody(t, fullBody(), signer), signer.SignRecord("name", []byte("content"))
			if err := signer.Verify(signWithExactKey(body, signingForm)); err != nil {
				t.Errorf("a job signed with the exact bytes %q: %v", signingForm, err)
			}
			for _, verifyingForm := range forms {
				verifier := newKeys(t, strings.Repeat("x", job.MinKeySize), verifyingForm)
				if err := verifier.Verify(body); err != nil || !verifier.VerifyRecord("name", []byte("content"), signature) {
					t.Errorf("signed with %q, verified with %q: %v", signingForm, verifyingForm, err)
				}
			}
		}
	}
}

// Earlier versions know only the exact bytes, and may still be running.
func TestCommonFormsSignWithTheirExactBytes(t *testing.T) {
	for _, key := range []string{textKey + "\n", "\uFEFF" + textKey + "\r\n", textKey[1:] + "\n"} {
		if body := encodeBody(t, fullBody(), newKeys(t, key)); !bytes.Equal(body, signWithExactKey(body, key)) {
			t.Errorf("%q signs with other bytes", key)
		}
	}
}

func TestBinaryKeyHasOneForm(t *testing.T) {
	for _, prefix := range []string{"\x00", "\x80", "\xff\xfe"} {
		key := prefix + textKey + textKey + "\n\n"
		body := encodeBody(t, fullBody(), newKeys(t, key))
		if !bytes.Equal(body, signWithExactKey(body, key)) {
			t.Errorf("%q signs with other bytes", key)
		}
		if err := newKeys(t, strings.TrimRight(key, "\n")).Verify(body); !errors.Is(err, job.ErrBadSignature) {
			t.Errorf("%q without its last bytes: got %v, expected %v", key, err, job.ErrBadSignature)
		}
	}
}
