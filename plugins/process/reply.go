package process

import (
	"bytes"
	"cmp"
	jsonv1 "encoding/json"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hostler-dev/hostler/job"
	"github.com/hostler-dev/hostler/sdk"
)

// maxReply has room for a whole result with every byte escaped.
const maxReply = 8 << 20

var replyKeys = []string{"id", "result", "result_text", "result_base64", "error", "permanent", "retry_after", "snooze", "enqueue"}

// replyOptions accepts what the JSON encoders of common languages can write.
var replyOptions = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// reply is a persistent command's answer to one job.
type reply struct {
	output             []byte
	errorMessage       *string
	permanent          bool
	retryAfter, snooze *time.Duration
	followUps          []job.Job

	// malformed is set if the line was meant as the reply but is not a valid one.
	malformed error
}

// parsedLine is a line of a persistent command's stdout.
type parsedLine struct {
	// reply is nil for a line that is only for the log.
	reply *reply
	// prefix is the text before the reply, which the command printed with no newline.
	prefix []byte
	// unknownKey is set if only that key keeps the line from being the reply.
	unknownKey string
}

// parseLine looks for the reply to the job with this id: a JSON object at the end of line
// that has that id, and no key outside replyKeys. cut says that the line exceeded maxReply.
func parseLine(line []byte, cut bool, id string) parsedLine {
	line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\uFEFF")))
	if cut {
		if !bytes.HasPrefix(line, []byte("{")) {
			return parsedLine{}
		}
		return parsedLine{reply: &reply{malformed: fmt.Errorf("the command's reply is longer than %d MiB", maxReply>>20)}}
	}
	start := findTrailingObject(line)
	var object map[string]jsontext.Value
	if start < 0 || json.Unmarshal(line[start:], &object, replyOptions) != nil {
		return parsedLine{}
	}
	fields := make(replyFields, len(object))
	for key, value := range object {
		fields[strings.ToLower(key)] = value
	}
	var repliedID string
	if json.Unmarshal(fields["id"], &repliedID, replyOptions) != nil || repliedID != id {
		return parsedLine{}
	}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if !slices.Contains(replyKeys, key) {
			return parsedLine{unknownKey: key}
		}
	}
	r, err := fields.decodeReply()
	if err != nil {
		r = &reply{malformed: fmt.Errorf("the command's reply is not valid: %w", err)}
	}
	return parsedLine{reply: r, prefix: line[:start]}
}

// findTrailingObject returns the index at which the JSON object that ends line would start,
// or -1. It only matches braces, backwards, since the text before the object is arbitrary.
func findTrailingObject(line []byte) int {
	if !bytes.HasSuffix(line, []byte("}")) {
		return -1
	}
	depth, inString := 0, false
	for i, character := range slices.Backward(line) {
		switch {
		case character == '"':
			if backslashCount := i - len(bytes.TrimRight(line[:i], `\`)); backslashCount%2 == 0 {
				inString = !inString
			}
		case inString:
		case character == '}':
			depth++
		case character == '{':
			if depth--; depth == 0 {
				return i
			}
		}
	}
	return -1
}

// replyFields is a reply's values by their keys in lower case.
type replyFields map[string]jsontext.Value

func (f replyFields) decodeReply() (*reply, error) {
	r := &reply{output: f["result"]}
	var resultText *string
	var resultBytes *[]byte
	err := cmp.Or(
		f.decodeValue("result_text", "a string", &resultText),
		f.decodeValue("result_base64", "a string of base64", &resultBytes),
		f.decodeValue("error", "a string", &r.errorMessage),
		f.decodeValue("permanent", "true or false", &r.permanent),
		f.decodeDuration("retry_after", &r.retryAfter),
		f.decodeDuration("snooze", &r.snooze),
		f.decodeFollowUps(&r.followUps),
	)
	switch {
	case err != nil:
		return nil, err
	case r.errorMessage == nil && (r.permanent || r.retryAfter != nil):
		return nil, errors.New("permanent and retry_after need error")
	case r.errorMessage != nil && r.snooze != nil:
		return nil, errors.New("it has both error and snooze")
	case r.output != nil && resultText != nil, resultBytes != nil && (r.output != nil || resultText != nil):
		return nil, errors.New("it has more than one of result, result_text and result_base64")
	case resultText != nil:
		r.output = []byte(*resultText)
	case resultBytes != nil:
		r.output = *resultBytes
	}
	return r, nil
}

// decodeValue leaves target at its zero value if key is absent or null.
func (f replyFields) decodeValue(key, expectedType string, target any) error {
	if value := f[key]; value != nil && json.Unmarshal(value, target, replyOptions, base64Option) != nil {
		return fmt.Errorf("%s must be %s, not %.40s", key, expectedType, value)
	}
	return nil
}

// base64Option accepts the line breaks that some base64 encoders insert.
var base64Option = jsonv1.ParseBytesWithLooseRFC4648(true)

// decodeDuration reads a number of seconds, quoted or not, or a duration such as "5s".
func (f replyFields) decodeDuration(key string, target **time.Duration) error {
	value := f[key]
	if value == nil || value.Kind() == 'n' {
		return nil
	}
	literal := strings.Trim(string(value), `"`)
	seconds, err := strconv.ParseFloat(literal, 64)
	duration := time.Duration(seconds * float64(time.Second))
	if err != nil {
		duration, err = job.ParseDuration(literal)
		seconds = duration.Seconds()
	}
	if inRange := seconds >= 0 && seconds <= job.MaxDuration.Seconds(); err != nil || !inRange {
		return fmt.Errorf(`%s must be a number of seconds or a duration such as "5s", from 0 to 10 years, not %.40s`, key, value)
	}
	*target = &duration
	return nil
}

func (f replyFields) decodeFollowUps(target *[]job.Job) error {
	var encoded []jsontext.Value
	if err := f.decodeValue("enqueue", "a list of jobs", &encoded); err != nil {
		return err
	}
	for i, value := range encoded {
		followUp, err := job.ParseJSON(value)
		if err != nil {
			return fmt.Errorf("enqueue[%d]: %w", i, err)
		}
		*target = append(*target, followUp)
	}
	return nil
}

// isRetryableFailure reports whether a valid reply fails the attempt without making the job dead.
func (r *reply) isRetryableFailure() bool { return r.errorMessage != nil && !r.permanent }

// apply turns a valid reply into what Execute returns.
func (r *reply) apply(j *sdk.Job) ([]byte, error) {
	if r.snooze != nil {
		return r.output, sdk.Snooze(*r.snooze)
	}
	if r.errorMessage != nil {
		err := errors.New(*r.errorMessage)
		if strings.TrimSpace(*r.errorMessage) == "" {
			err = errors.New(`the command replied with an empty error; for a success, omit "error" or set it to null`)
		}
		if r.permanent {
			return r.output, sdk.Permanent(err)
		}
		if r.retryAfter != nil {
			return r.output, sdk.RetryAfter(err, *r.retryAfter)
		}
		return r.output, err
	}
	for _, followUp := range r.followUps {
		if err := j.Enqueue(followUp); err != nil {
			return r.output, err
		}
	}
	return r.output, nil
}
