package job

import (
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"sync"
)

// MinKeySize is the length in bytes of the shortest signing key.
const MinKeySize = 32

// The reasons for which [Keys.Verify] refuses a body.
var (
	ErrUnsigned     = errors.New("the job is not signed")
	ErrBadSignature = errors.New("the job's signature matches no configured key")
)

// Keys signs bodies with HMAC-SHA256 under its first key, and accepts any of them.
type Keys struct {
	signers []*signer
}

// NewKeys rejects an empty list and keys shorter than [MinKeySize]. A key that is text
// verifies with or without a byte order mark and a final line ending, so it may be a
// file's whole content. Any other key is used exactly.
func NewKeys(keys ...[]byte) (*Keys, error) {
	if len(keys) == 0 {
		return nil, errors.New("signing needs at least one key")
	}
	k := &Keys{}
	var alternatives []*signer
	for i, key := range keys {
		if len(key) < MinKeySize {
			return nil, fmt.Errorf("signing key %d is %d bytes, and must be at least %d; make one with: openssl rand -hex 32",
				i+1, len(key), MinKeySize)
		}
		forms := listKeyForms(string(key))
		k.signers = append(k.signers, &signer{key: []byte(forms[0])})
		for _, form := range forms[1:] {
			alternatives = append(alternatives, &signer{key: []byte(form)})
		}
	}
	// Verification tries the signers in order, and the alternative forms rarely match.
	k.signers = append(k.signers, alternatives...)
	return k, nil
}

// Verify checks an encoded body without parsing the job inside it. The caller
// must still check that the body's queue and id are the ones it is stored under.
func (k *Keys) Verify(data []byte) error {
	signature, content, err := splitBody(data)
	if err != nil {
		return err
	}
	if len(signature) == 0 {
		return ErrUnsigned
	}
	var want [sha256.Size]byte
	for _, s := range k.signers {
		s.sum(want[:], content)
		if hmac.Equal(want[:], signature) {
			return nil
		}
	}
	return ErrBadSignature
}

// signer reuses keyed hashes, because keying one costs more than signing a small job.
type signer struct {
	key    []byte
	hashes sync.Pool
}

var signedPrefix = append([]byte(magic), formatVersion)

// sum fills signature with the HMAC of the magic, the format version and content.
func (s *signer) sum(signature, content []byte) {
	mac, ok := s.hashes.Get().(hash.Hash)
	if !ok {
		mac = hmac.New(sha256.New, s.key)
	}
	mac.Write(signedPrefix)
	mac.Write(content)
	mac.Sum(signature[:0])
	mac.Reset()
	s.hashes.Put(mac)
}
