package sdk_test

import (
	"context"
	"strconv"
	"strings"
	"testing"

	"github.com/hostler-dev/hostler/sdk"
	"github.com/hostler-dev/hostler/sdk/sdktest"
)

func TestLongResultIsTruncatedToAPrefixAndFlagged(t *testing.T) {
	echo := sdk.ExecutorFunc(func(_ context.Context, job *sdk.Job) ([]byte, error) { return job.Payload, nil })
	plugin := sdktest.Start(t, echo, sdktest.Config{})
	for name, test := range map[string]struct {
		output         string
		expectedLength int
	}{
		"at the limit":       {strings.Repeat("x", sdk.MaxResult), sdk.MaxResult},
		"one byte more":      {strings.Repeat("x", sdk.MaxResult+1), sdk.MaxResult},
		"inside a character": {strings.Repeat("€", sdk.MaxResult), sdk.MaxResult - sdk.MaxResult%len("€")},
		"binary":             {strings.Repeat("\xff\x80\x80", sdk.MaxResult), sdk.MaxResult},
	} {
		result := plugin.Run(sdk.Job{Payload: []byte(test.output)})
		if string(result.Output) != test.output[:test.expectedLength] || result.OutputTruncated != (len(test.output) > sdk.MaxResult) {
			t.Errorf("%s: got %d bytes with OutputTruncated=%t, expected %d bytes", name, len(result.Output), result.OutputTruncated, test.expectedLength)
		}
	}
}

func TestLatestOutputTailAndProgressAreBothReported(t *testing.T) {
	result := run(t, func(job *sdk.Job) error {
		for i := range 1000 {
			job.SetOutputTail("line " + strconv.Itoa(i))
			job.Progress(1, "step "+strconv.Itoa(i))
		}
		return nil
	})
	if result.OutputTail != "line 999" || result.ProgressMessage != "step 999" {
		t.Errorf("got %+v", result)
	}
}
