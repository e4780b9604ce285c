package sqs

import (
	"cmp"
	"encoding/base64"
	"encoding/json/v2"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/hostler-dev/hostler/job"
)

// The copies of a raw message carry its attributes as one JSON object, since it may
// already have as many attributes as SQS allows.
const (
	metaAttribute     = "hostler.meta"
	metaAttributeSize = len(metaAttribute) + len(attributeType)
)

// convertAttributes returns a raw message's attributes as a job's meta, with binary
// values in base64. It omits those that exceed the limits of meta, largest first.
func convertAttributes(values map[string]types.MessageAttributeValue) map[string]string {
	if len(values) == 0 {
		return nil
	}
	meta := make(map[string]string, len(values))
	for name, value := range values {
		meta[name] = cmp.Or(aws.ToString(value.StringValue), base64.StdEncoding.EncodeToString(value.BinaryValue))
	}
	countBytes := func(name string) int { return len(name) + len(meta[name]) }
	bySize := func(a, b string) int { return cmp.Or(cmp.Compare(countBytes(a), countBytes(b)), cmp.Compare(a, b)) }
	totalBytes := 0
	for _, name := range slices.SortedFunc(maps.Keys(meta), bySize) {
		if len(name) > job.MaxName || totalBytes+countBytes(name) > job.MaxMetaBytes {
			delete(meta, name)
		} else {
			totalBytes += countBytes(name)
		}
	}
	return meta
}

// encodeMeta returns "" for an empty meta.
func encodeMeta(meta map[string]string) string {
	if len(meta) == 0 {
		return ""
	}
	data, _ := json.Marshal(meta) // fails only on invalid UTF-8, which a job's meta cannot hold
	return string(data)
}

// decodeMeta returns nil unless m has an attribute that encodeMeta wrote.
func decodeMeta(m *types.Message) (meta map[string]string) {
	attribute, ok := m.MessageAttributes[metaAttribute]
	if !ok || json.Unmarshal([]byte(aws.ToString(attribute.StringValue)), &meta) != nil {
		return nil
	}
	return meta
}

// computeMetaRoom returns how many bytes of header, which is base64, the meta displaces.
func computeMetaRoom(meta map[string]string) int {
	return ((metaAttributeSize+len(encodeMeta(meta)))*3 + 3) / 4
}
