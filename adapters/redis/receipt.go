package redis

import (
	"strings"

	"github.com/hostler-dev/hostler/adapters"
)

// A token is one of these kinds, the job's version, and its id. Scripts trust that
// a position in a lease belongs to the id that comes with it, so that is checked here.
const (
	plainToken = 'p' // of a job that had nothing but its record when it was claimed
	otherToken = 'o'
)

// A running job's version is its lease's name and its position there.
const leaseVersionSize = len(callID{}) + 2

// leaseReceipt builds the token in tokens, which a whole batch shares.
func leaseReceipt(tokens *strings.Builder, id string, lease callID, position int, plain bool) adapters.Receipt {
	start, kind := tokens.Len(), byte(otherToken)
	if plain {
		kind = plainToken
	}
	tokens.WriteByte(kind)
	tokens.Write(lease[:])
	tokens.Write([]byte{byte(position >> 8), byte(position)})
	tokens.WriteString(id)
	token := tokens.String()[start:]
	return adapters.Receipt{ID: token[len(token)-len(id):], Token: token}
}

func listedReceipt(id, version string) adapters.Receipt {
	return adapters.Receipt{ID: id, Token: string(otherToken) + version + id}
}

// readReceipt returns an empty version, which no job has, for a receipt that is not ours.
func readReceipt(r adapters.Receipt) (version string, plain bool) {
	rest, matches := strings.CutSuffix(r.Token, r.ID)
	if !matches || rest == "" {
		return "", false
	}
	return rest[1:], rest[0] == plainToken && len(rest) == 1+leaseVersionSize
}
