package config_test

import (
	"strings"
	"testing"
)

func TestForeignTemplateSyntaxNamesTheEscape(t *testing.T) {
	const schedule = backend + "queue \"q\" {}\nschedule \"s\" {\ncron = \"@daily\"\nqueue = \"q\"\npayload_text = "
	for _, sequence := range []string{
		"${HOME}", "${HOME:-/tmp}", "${1}", "${1:-a}", "${#names[@]}", "${names[0]}", "${file%.txt}", "${file##*/}", "${@}", "${?}", "${$}",
		"${}", "${HOME", "${{ github.sha }}", "${env.HOME}", "${env:HOME}", "${PATH//:/ }", "${name,,}", "${!name}",
		"%{http_code}", "%{time_total}", "%{}", "%{Referer}i", "%{url.host}", "%{%Y}t",
	} {
		for _, format := range []string{`"TEXT"`, `"echo TEXT ${upper("a")}"`, "<<EOT\necho TEXT\nEOT"} {
			source, escape := schedule+format+"\n}\n", sequence[:1]+sequence[:2]+"...}"
			actual := problems(t, strings.Replace(source, "TEXT", sequence, 1), working())
			if first, _, _ := strings.Cut(actual, "\n"); !strings.Contains(first, escape) {
				t.Errorf("%s in %q: got %s, expected %s", sequence, format, actual, escape)
			}
			loaded := parse(t, strings.Replace(source, "TEXT", sequence[:1]+sequence, 1), working())
			if payload := string(loaded.Schedules[0].Job.Payload); !strings.Contains(payload, sequence) {
				t.Errorf("escaped %s in %q became %q", sequence, format, payload)
			}
		}
	}
	if actual := problems(t, schedule+`["${upper("a")}", word]`+"\n}", working()); strings.Contains(actual, "$${") {
		t.Errorf("a bare word outside a template: got %s", actual)
	}
}

func TestMalformedHeredocMarkerIsNamed(t *testing.T) {
	for _, marker := range []string{"<<EOT ", "<<-EOT\t", "<< EOT", "<<'EOT'", "<<EOT # comment"} {
		actual := problems(t, backend+"locals {\na = "+marker+"\nsome text\nEOT\n}", working())
		if !strings.HasPrefix(actual, "hostler.hcl:3:5: a heredoc starts with") || strings.Contains(actual, "\n") {
			t.Errorf("%q: got %s", marker, actual)
		}
	}
}
