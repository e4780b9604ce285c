package job

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"slices"
)

// recordPrefix differs from what starts a signed body, so that no job's signature
// passes for a record's, nor the other way round.
const recordPrefix = "HR"

// SignRecord signs something other than a job, such as a stored schedule. The
// signature holds only for the same name and content.
func (k *Keys) SignRecord(name string, content []byte) []byte {
	return k.signers[0].sumRecord(name, content)
}

// VerifyRecord reports whether any of the keys made the signature.
func (k *Keys) VerifyRecord(name string, content, signature []byte) bool {
	return slices.ContainsFunc(k.signers, func(s *signer) bool { return hmac.Equal(s.sumRecord(name, content), signature) })
}

func (s *signer) sumRecord(name string, content []byte) []byte {
	mac := hmac.New(sha256.New, s.key)
	fmt.Fprintf(mac, "%s%d:%s", recordPrefix, len(name), name)
	mac.Write(content)
	return mac.Sum(nil)
}
