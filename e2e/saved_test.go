package e2e_test

import (
	"os"
	"strings"
	"testing"

	"github.com/hostler-dev/hostler/internal/testing/harness"
)

func TestFilesAsPeopleSaveThemRunTheSameJobs(t *testing.T) {
	const (
		settings = `# Réglages 日本語
backend "main" {
  url = "sqlite:mes données/jobs.db"
}

executor "greet" {
  plugin = "process"
  config {
    command = ["sh", "-c", <<-END
      printf 'héllo ' >> 'ce qui a été dit'
      cat >> 'ce qui a été dit'
    END
    ]
  }
  workers = 1
}

queue "greetings" {
  executor = "greet"
}
`
		lines = `{"payload_text": "Zoë 日本語\n"}` + "\n" + `{"payload": {"n": 1.0}}` + "\n"
	)
	t.Parallel()
	for name, save := range map[string]func(string) string{
		"clean": func(text string) string { return text },
		"BOM, CRLF, blank lines and no final newline": func(text string) string {
			return "\uFEFF\r\n" + strings.TrimSpace(strings.NewReplacer("}\n", "}\r\n \r\n", "\n", "\r\n").Replace(text))
		},
	} {
		t.Run(name, func(t *testing.T) {
			const folder = "Mes tâches (2)/"
			f := harness.NewFleet(t, harness.SQLite, harness.Setup{})
			f.Must(os.Mkdir(f.Path(folder), 0o700))
			f.Write(folder+"my hostler.hcl", save(settings))
			f.Write(folder+"à faire.jsonl", save(lines))
			f.CLI("-c", folder+"my hostler.hcl", "enqueue", "greetings", "--jsonl", folder+"à faire.jsonl")
			f.Drain("-c", folder+"my hostler.hcl")
			said, err := os.ReadFile(f.Path(folder + "ce qui a été dit"))
			f.Must(err)
			want(t, "what the jobs wrote", string(said), "héllo Zoë 日本語\nhéllo {\"n\": 1.0}")
		})
	}
}
