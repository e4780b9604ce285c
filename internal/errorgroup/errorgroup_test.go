package errorgroup_test

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/hostler-dev/hostler/internal/errorgroup"
)

func TestPatternKeepsCodesAndTypeNames(t *testing.T) {
	for _, message := range []string{
		"status 503", "unexpected status: 404", `{"statusCode":401}`, "status_code=429", "Request failed with status code 500",
		"command exited with code 127", "exit status 1", "exit 2", "exited with 3", "returncode=-9", "killed by signal 11 (SIGSEGV)",
		"HTTP 503", "HTTP Error 502: Bad Gateway", "404 Client Error: Not Found for url", "the server returned 503", "failed: 401 Unauthorized",
		"POST https://example.com: 503 Service Unavailable", "POST https://example.com: 520: oops",
		"[Errno 28] No space left", "Error 1062: Duplicate entry", "error code 30001", "deadlock (SQLSTATE 40P01)",
		"psycopg2.errors.UniqueViolation: duplicate", "S3UploadFailedError: denied", "urllib3.exceptions.ReadTimeoutError",
	} {
		if pattern := errorgroup.ComputePattern(message, "1"); pattern != message {
			t.Errorf("pattern of %q = %q, expected it unchanged", message, pattern)
		}
	}
}

func TestPatternMasksIdentifiers(t *testing.T) {
	for message, expected := range map[string]string{
		"user 404 not found":                     "user * not found",
		"order 503 failed with status 503":       "order * failed with status 503",
		"status 503, 17 retries":                 "status 503, * retries",
		"HTTP/1.1 503 after 120 ms":              "HTTP/* 503 after * ms",
		"KeyError: 77":                           "KeyError: *",
		"error: 17 rows are invalid":             "error: * rows are invalid",
		"voucher code 483920, zip code 90210":    "voucher code *, zip code *",
		"got 12 rows from scan_17.PDF":           "got * rows from *",
		"job alpha of a@example.com":             "job * of *",
		"GET http://10.0.0.1:8080: 502: node 17": "GET http://*:*: 502: node *",
	} {
		if pattern := errorgroup.ComputePattern(message, "alpha"); pattern != expected {
			t.Errorf("pattern of %q = %q, expected %q", message, pattern, expected)
		}
	}
}

const exitPrefix = "command exited with code 1: "

func formatTraceback(function, exception string) string {
	return exitPrefix + "Traceback (most recent call last):\n  File \"/app/worker.py\", line 40, in main\n    run()\n" +
		"  File \"/app/billing.py\", line 7, in " + function + "\n    raise ValueError(order)\n" + exception + "\n"
}

func TestHeadline(t *testing.T) {
	for message, expected := range map[string]string{
		"":          "",
		"disk full": "disk full",
		formatTraceback("charge", "KeyError: 'customer'"):                                                                   exitPrefix + "KeyError: 'customer'",
		formatTraceback("charge", "billing.CardDeclined: 2 problems\nerror: first\nclosing"):                                exitPrefix + "billing.CardDeclined: 2 problems",
		formatTraceback("a", "KeyError: 1") + "\nDuring handling...\n\n" + formatTraceback("b", "StopIteration"):            exitPrefix + "StopIteration",
		exitPrefix + "/app/w.js:1\nthrow new TypeError('no')\n^\n\nTypeError: no\n    at run (w.js:1:7)\n\nNode.js v26.1.0": exitPrefix + "TypeError: no",
		exitPrefix + "PHP Fatal error:  Uncaught Exception: no in w.php:3\nStack trace:\n#0 {main}\n  thrown in w.php":      exitPrefix + "PHP Fatal error: Uncaught Exception: no in w.php:3",
		exitPrefix + "w.rb:1:in 'f': no (RuntimeError)\n\tfrom w.rb:2:in '<main>'":                                          exitPrefix + "w.rb:1:in 'f': no (RuntimeError)",
		"java.lang.RuntimeException: a\n\tat A.b(A.java:1)\nCaused by: java.io.IOException: b\n\t... 3 more":                "Caused by: java.io.IOException: b",
		"panic: nil map\n\ngoroutine 1 [running]:\nmain.handleError(...)\n\t/app/main.go:9":                                 "panic: nil map",
		exitPrefix + "connecting\nOrder 77 has no customer\n":                                                               exitPrefix + "Order 77 has no customer",
		"cannot resize\nsee the log": "cannot resize",
	} {
		if headline := errorgroup.ComputeHeadline(message); headline != expected {
			t.Errorf("headline of %q = %q, expected %q", message, headline, expected)
		}
	}
}

func computeHeadlines(messages ...string) []string {
	var groups []errorgroup.Group
	for _, message := range messages {
		groups = append(groups, errorgroup.Group{Message: message, Pattern: errorgroup.ComputePattern(message, "")})
	}
	return errorgroup.ComputeHeadlines(groups)
}

func TestHeadlinesShowWhereSimilarGroupsDiffer(t *testing.T) {
	long := strings.Repeat("é ", 200)
	for _, test := range []struct{ messages, expectedParts []string }{
		{[]string{formatTraceback("charge", "KeyError: 1"), formatTraceback("refund", "KeyError: 2")}, []string{"in charge", "in refund"}},
		{[]string{long + "timed out", long + "was reset"}, []string{"timed out", "was reset"}},
		{[]string{"no\na\nx", "no\na\ny", "no\nb\nx", "no\nb"}, []string{"no | a | x", "no | a | y", "no | b | x", "no | b"}},
	} {
		headlines := computeHeadlines(test.messages...)
		for i, headline := range headlines {
			if !strings.HasSuffix(headline, test.expectedParts[i]) || slices.Index(headlines, headline) != i {
				t.Errorf("headlines = %q, expected distinct ones that end in %q", headlines, test.expectedParts)
			}
		}
	}
}

func FuzzHeadlines(f *testing.F) {
	f.Add(formatTraceback("charge", "KeyError: 1"), formatTraceback("refund", "KeyError: 2"))
	f.Add("status -\né", "status -\nè")
	f.Fuzz(func(t *testing.T, a, b string) {
		for _, headline := range computeHeadlines(a, b) {
			if strings.Contains(headline, "\n") || !utf8.ValidString(headline) || utf8.RuneCountInString(headline) > 400 {
				t.Errorf("headline %q is not one short line of UTF-8", headline)
			}
		}
	})
}
