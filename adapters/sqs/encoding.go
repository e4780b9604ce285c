package sqs

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/hostler-dev/hostler/adapters/internal/broker"
	"github.com/hostler-dev/hostler/job"
)

// A header travels in a message attribute, as a mark for the body's encoding and then
// base64. Beside a body that leaves no room for that, it travels as the group id, which
// does not count towards the size and which a standard queue does not order by.
const (
	headerAttribute = "hostler"
	attributeType   = "String"
	attributeSize   = len(headerAttribute) + len(attributeType)

	textMark   = "~t" // the body is the data
	binaryMark = "~b" // the body is binaryStart, since it cannot be empty, and base64
	markSize   = len(textMark)

	binaryStart  = "."
	maxGroup     = 128
	spare        = (maxGroup - markSize) * 3 / 4
	defaultGroup = "default"
)

var encoding = base64.RawStdEncoding

// isText reports whether SQS takes data as a message's body.
func isText(data []byte) bool {
	for _, r := range string(data) {
		if r < ' ' && r != '\t' && r != '\n' && r != '\r' || r == 0xFFFE || r == 0xFFFF {
			return false
		}
	}
	return len(data) > 0 && utf8.Valid(data)
}

func bodySize(data []byte) int {
	if isText(data) {
		return len(data)
	}
	return len(binaryStart) + encoding.EncodedLen(len(data))
}

// room is how many bytes of header fit in a message beside a body.
func room(limit, body int) int { return (limit - body - attributeSize - markSize) * 3 / 4 }

// capacity is how many bytes of header and binary data fit in a message.
func capacity(limit int) int {
	const rounding = 1
	return room(limit, len(binaryStart)+rounding)
}

// encode returns a message's entry, and its size as SQS counts it.
func encode(m broker.Outgoing, limit int, fifo bool) (entry types.SendMessageBatchRequestEntry, size int, err error) {
	body, mark := string(m.Data), textMark
	if !isText(m.Data) {
		if m.Header == nil {
			return entry, 0, &job.FieldError{Field: "payload", Problem: "must be UTF-8 text, not empty and with no control " +
				"characters but tabs and line ends, on a raw SQS queue"}
		}
		body, mark = binaryStart+encoding.EncodeToString(m.Data), binaryMark
	}
	entry.MessageBody, entry.DelaySeconds, size = &body, int32(broker.RoundUp(m.Delay)), len(body)
	if m.Header != nil {
		entry.MessageAttributes = map[string]types.MessageAttributeValue{}
		addAttribute := func(name, value string) {
			size += len(name) + len(attributeType) + len(value)
			entry.MessageAttributes[name] = types.MessageAttributeValue{DataType: aws.String(attributeType), StringValue: &value}
		}
		header := mark + encoding.EncodeToString(m.Header)
		headerSize, fitsGroup := attributeSize+len(header), len(header) <= maxGroup && !fifo
		// The meta is omitted only if the message could not be sent with it.
		if meta := encodeMeta(m.Meta); meta != "" {
			if free := limit - size - metaAttributeSize - len(meta); free >= headerSize || free >= 0 && fitsGroup {
				addAttribute(metaAttribute, meta)
			}
		}
		if size+headerSize > limit && fitsGroup {
			entry.MessageGroupId = &header
		} else {
			addAttribute(headerAttribute, header)
		}
	}
	if size > limit {
		return entry, 0, broker.TooLarge(len(m.Data), max(len(m.Data)-(size-limit), 0))
	}
	if fifo {
		entry.MessageGroupId, entry.MessageDeduplicationId = aws.String(groupID(m.Group)), &m.DeduplicationID
	}
	return entry, size, nil
}

var groupName = regexp.MustCompile(`^[!-~]+$`)

func groupID(group string) string {
	switch {
	case group == "":
		return defaultGroup
	case len(group) <= 128 && groupName.MatchString(group):
		return group
	}
	sum := sha256.Sum256([]byte(group))
	return hex.EncodeToString(sum[:])
}

// decode returns no header, and the body as it is, for a message that encode did not make.
func decode(m *types.Message) (header, data []byte) {
	body := aws.ToString(m.Body)
	marked := m.Attributes[string(types.MessageSystemAttributeNameMessageGroupId)]
	if attribute, ok := m.MessageAttributes[headerAttribute]; ok {
		marked = aws.ToString(attribute.StringValue)
	}
	header, err := encoding.DecodeString(marked[min(markSize, len(marked)):])
	switch {
	case err != nil || len(header) == 0:
	case strings.HasPrefix(marked, textMark):
		return header, []byte(body)
	case strings.HasPrefix(marked, binaryMark) && strings.HasPrefix(body, binaryStart):
		if data, err := encoding.DecodeString(body[len(binaryStart):]); err == nil {
			return header, data
		}
	}
	return nil, []byte(body)
}
