package config_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hostler-dev/hostler/host/config"
)

func TestAllProblemsAtOnceInOrder(t *testing.T) {
	got := problems(t, backend+`queue "images" {
  executor = "resiz"
  lease    = 30
}
executor "resize" {
  plugin = "procezz"
  wokers = 8
  rotate { max_ag = "1h" }
}
shedule "s" {}
`, working())
	want := `hostler.hcl:3:3: queue "images": executor "resiz" is not declared; did you mean "resize"?
hostler.hcl:4:3: queue "images": lease must be a duration with a unit, such as "500ms", "30s", "5m", "12h" or "7d"
hostler.hcl:7:3: executor "resize": plugin "procezz" is neither built in (process, http) nor a path such as "./procezz"; did you mean "process"?
hostler.hcl:8:3: unknown argument "wokers" in executor "resize"; did you mean "workers"?
hostler.hcl:9:12: unknown argument "max_ag" in rotate of executor "resize"; did you mean "max_age"?
hostler.hcl:11:1: unknown block "shedule"; did you mean "schedule"?`
	if got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

// Each case is lines joined by ";". The line that starts with "!" must get the only problem.
func TestMistakes(t *testing.T) {
	const (
		main     = `backend "main" { url = "memory:" };`
		executor = main + `executor "e" {; plugin = "process";`
		queue    = main + `queue "q" {;`
		schedule = main + `queue "q" {}; schedule "s" {; queue = "q";`
		daily    = schedule + `cron = "@daily";`
		bare     = `backend "b" { url = "broker:" };`
		backed   = main + `backend "b" {; url = "broker:"; state = "main"; };`
		onBroker = backed + `queue "q" { backend = "b" }; schedule "s" {; queue = "q"; cron = "@daily";`
		signing  = `signing { keys = ["` + key + `"] };`
	)
	for source, want := range map[string]string{
		main + `!queue "q" {`:                                      "unclosed configuration block",
		main + `!workers = 1`:                                      "outside any block",
		main + `!queue {}`:                                         "takes one name",
		main + `!host "h" {}`:                                      "takes no name",
		main + `!queue "a b" {}`:                                   "a name must be",
		main + `queue "q" {}; !queue "q" {}`:                       "already declared at hostler.hcl:2:",
		main + `host {}; !host {}`:                                 "already declared",
		main + `signing {; !keys = ["short"]; }`:                   "must be at least 32",
		`!backend "b" {}`:                                          `missing argument "url"`,
		`!backend "b" { url = "memroy:" }`:                         `did you mean "memory"`,
		`backend "b" {; url = "memory:"; !prefix = "a-b"; }`:       "letters, digits or underscores",
		`backend "b" {; url = "broker:"; !state = "b"; }`:          "another backend",
		bare + `backend "c" {; url = "broker:"; !state = "b"; }`:   "cannot hold state",
		backed + `backend "c" {; url = "broker:"; !state = "b"; }`: "keeps its own state elsewhere",
		main + `backend "c" {; url = "broker:"; !state = "man"; }`: `did you mean "main"`,
		main + bare + `!queue "q" {}`:                              `missing argument "backend"`,

		executor + `!workers = 0; }`:             "from 1 to",
		executor + `!workers = 1.5; }`:           "whole number",
		executor + `!kill_memory = 512; }`:       "at least 1MB",
		executor + `!kill_memory = "1,5GB"; }`:   "must be a size",
		executor + `!timeout = "-1s"; }`:         "between 1ms and 10 years",
		executor + `!args = "x"; }`:              "must be a list",
		executor + `!args = ["a", null]; }`:      "item 2 is null",
		executor + `!args = ["\u0000"]; }`:       "NUL",
		executor + `!pass_env = ["*_KEY"]; }`:    `allowed only at the end of a prefix`,
		executor + `!pass_env = ["*"]; }`:        `allowed only at the end of a prefix`,
		executor + `!env = { "A=B" = "c" }; }`:   `holds "="`,
		executor + `!env { A = "b" }; }`:         "is an argument",
		executor + `!rotate = {}; }`:             "is a block",
		executor + `rotate {}; !rotate {}; }`:    "already declared",
		executor + `!sha256 = "abc"; }`:          "64 hexadecimal",
		executor + `!targets = ["none"]; }`:      "not declared",
		executor + `config {; !headers {}; }; }`: "write headers = { ... }",

		queue + `!order = "lifi"; }`:                                           `did you mean "lifo"`,
		queue + `!rate = "100"; }`:                                             "a count and a duration",
		queue + `!rate = "100/"; }`:                                            "a count and a duration",
		queue + `!keep_dead = "0s"; }`:                                         "between 1ms",
		queue + `!verify = "require"; }`:                                       "needs a signing block",
		queue + `!format = "raw"; }`:                                           "in memory",
		queue + `!on_dead = "q"; }`:                                            "q -> q",
		queue + `on_done = "r"; }; queue "r" {; !on_failure = "q"; }`:          "q -> r -> q",
		queue + `}; queue "r" {; !source = "q"; }`:                             `already that of queue "q"`,
		queue + `backoff {; initial = "1m"; !max = "1s"; }; }`:                 "less than initial",
		queue + `backoff {; factor = 3; !delays = ["1s"]; }; }`:                "one or the others",
		bare + `queue "q" {; !order = "lifo"; }`:                               "newest job first",
		bare + `queue "q" {; !order = "fifo"; }`:                               "in order",
		bare + `queue "q" {; !keep_done = "1h"; }`:                             `state = "NAME"`,
		bare + `queue "q" {; !concurrency = 1; }`:                              `state = "NAME"`,
		bare + `queue "q" {; !rate = "1/s"; }`:                                 `state = "NAME"`,
		bare + `queue "q" {; !lease = "1s"; }`:                                 "at least 1m",
		bare + `queue "q" {; !lease = "2h"; }`:                                 "at most 1h",
		bare + `queue "q" {; !source = "a b"; }`:                               "cannot hold a space",
		bare + signing + `queue "q" {; format = "raw"; !verify = "require"; }`: "never signed",
		bare + signing + `executor "e" { plugin = "http" }; queue "q" {; executor = "e"; !format = "raw"; }`:       "never signed",
		bare + `queue "q" {}; schedule "s" {; cron = "@daily"; !queue = "q"; }`:                                    `state = "NAME"`,
		backed + `queue "q" {; backend = "b"; format = "raw"; }; schedule "s" {; cron = "@daily"; !queue = "q"; }`: "repeated id",

		schedule + `!cron = "0 0 30 2 *"; }`:          "never comes",
		daily + `!timezone = "Europe/Berlim"; }`:      "is unknown",
		daily + `!until = "2030-01-01"; }`:            "with its zone",
		daily + `!id = "x"; }`:                        "each tick has its own",
		daily + `!kind = "a\nb"; }`:                   "control characters",
		daily + `!meta = { "a\n" = "b" }; }`:          "control characters",
		daily + `!payload_base64 = "?"; }`:            "base64",
		daily + `payload = 1; !payload_text = ""; }`:  "cannot both be set",
		onBroker + `!priority = 1; }`:                 "priority",
		onBroker + `!delay = "1s"; }`:                 "delay",
		onBroker + `!payload_text = "01234567890"; }`: "limit is 10",

		queue + `!weight = each.value; }`:                           "only in a block that has for_each",
		queue + `!backend = main; }`:                                "put text in quotes",
		queue + `!weight = lengt([]); }`:                            `did you mean "length"`,
		queue + `!source = file("none.txt"); }`:                     `cannot read file "none.txt"`,
		queue + `!weight = local.wieght; }; locals { weight = 1 }`:  `did you mean "weight"`,
		queue + `weight = var.n; }; !variable "n" {}`:               "pass --var n=VALUE",
		queue + `!weight = contains([1], null) ? 1 : 2; }`:          "null",
		queue + `!for_each = 3; }`:                                  "must be a map",
		queue + `!for_each = null; }`:                               "is null",
		queue + `!for_each = ["a/b"]; }`:                            "a name must be",
		queue + `for_each = range(50); !wieght = 1; }`:              `unknown argument "wieght" in queue "q"`,
		main + `!queue "q" { for_each = ["a", "a"] }`:               `queue "q-a" is already declared`,
		main + `locals {; a = local.b; !b = local.a; }`:             "depends on itself",
		main + `locals { a = 1 }; !locals { a = 2 }`:                "already declared",
		main + `variable "v" {; !type = "string"; }`:                "without quotes",
		main + `variable "v" {; type = number; !default = "one"; }`: "must be a number",
	} {
		lines := strings.Split(source, ";")
		var prefix string
		for i, line := range lines {
			var marked bool
			if lines[i], marked = strings.CutPrefix(strings.TrimSpace(line), "!"); marked {
				prefix = fmt.Sprintf("hostler.hcl:%d:", i+1)
			}
		}
		_, err := config.Parse("hostler.hcl", []byte(strings.Join(lines, "\n")), working())
		if got := fmt.Sprint(err); !strings.HasPrefix(got, prefix) || !strings.Contains(got, want) || strings.Contains(got, "\n") {
			t.Errorf("%s\n got: %s\nwant: %s ... %s", source, got, prefix, want)
		}
	}
}

func TestNoProblemShowsASecret(t *testing.T) {
	const secret = "hunter2"
	t.Setenv("SECRET", secret)
	t.Setenv("URL", "redis://user:"+secret+"@127.0.0.1")
	for _, source := range []string{
		`backend "b" { url = env("SECRET") }`, `backend "b" { url = env("URL") }`,
		`backend "b" { url = redis://u:hunter2@h }`, `backend "b" { url = "redis://u:hunter2@h }`,
		`signing { keys = [hunter2] }`, `signing { keys = [env("SECRET")] }`, `signing { keys = env("SECRET") }`,
		`queue "q" { backend = env("URL") }`, `queue "q" { for_each = [env("URL")] }`, `queue "q" { lease = env("SECRET") }`,
		`queue "q" { order = env("SECRET") }`, `executor "e" { plugin = "a@hunter2" }`,
		`locals { a = tonumber(env("SECRET")) }`, `locals { a = tobool(env("SECRET")) }`, `locals { a = parseint(env("SECRET"), 10) }`,
		`locals { a = regex("(${env("SECRET")}", "") }`, `locals { a = regexreplace("", "(${env("SECRET")}", "") }`,
		`locals { a = jsondecode(env("SECRET")) }`, `locals { a = timeadd(env("SECRET"), "1s") }`,
		`locals { a = format("%d", env("SECRET")) }`, `locals { a = env("SECRET") + 1 }`, `locals { a = {}[env("SECRET")] }`,
		`locals { a = { for n in [1, 2] : env("SECRET") => n } }`, `locals { a = try(tonumber(env("SECRET"))) }`,
		`queue "q" { source = file(env("URL")) }`, `locals { a = csvdecode("${env("SECRET")},${env("SECRET")}") }`,
	} {
		if got := problems(t, backend+source, working()); strings.Contains(got, secret) {
			t.Errorf("%s\nshows: %s", source, got)
		}
	}
}

func TestHostileFilesAreRefused(t *testing.T) {
	const many = 20_000
	doubling := func(first, format string) string {
		lines := "locals {\nv0 = " + first + "\n"
		for i := range 60 {
			lines += fmt.Sprintf("v%d = "+format+"\n", i+1, i, i)
		}
		return lines + "}"
	}
	var chain strings.Builder
	for i := range 2000 {
		fmt.Fprintf(&chain, "locals { v%d = local.v%d }\n", i, i+1)
	}
	value := func(expression string) string { return "locals { a = " + expression + " }" }
	for name, c := range map[string]struct{ source, want string }{
		"size":             {strings.Repeat("#\n", 1<<19), "limit of 1.0 MiB"},
		"brackets":         {value(strings.Repeat("[", many)), "64 levels"},
		"blocks":           {strings.Repeat("a {\n", many), "64 levels"},
		"templates":        {value(strings.Repeat(`"${`, many)), "64 levels"},
		"directives":       {value(`"` + strings.Repeat("%{if true}", many) + `"`), "1000 operators"},
		"negations":        {value(strings.Repeat("!", many) + "true"), "1000 operators"},
		"conditions":       {value(strings.Repeat("true ? 1 : ", many) + "1"), "1000 operators"},
		"sums":             {value(strings.Repeat("f(1, 2) + ", many) + "1"), "1000 operators"},
		"JSON":             {value(`jsondecode("` + strings.Repeat("[", many) + `")`), "too deeply"},
		"exponent":         {value(`"n${1e99999999}"`), "300 digits"},
		"exponent text":    {`queue "q" { weight = "1e99999999" }`, "whole number"},
		"exponent default": {"variable \"v\" {\ntype = number\ndefault = \"1e99999999\"\n}", "300 digits"},
		"indent":           {value(`indent(1e12, "a")`), "computes more"},
		"width":            {value(`format("%999999999999s", "a")`), "below 10000"},
		"replace":          {value(`[for s in [format("%9999s", "")] : replace("${s}${s}", "", "${s}${s}")]`), "computes more"},
		"infinity":         {value(`1 / 0`), "infinite"},
		"chained locals":   {chain.String() + "locals { v2000 = 1 }", "1000 other locals"},
		"doubled text":     {doubling(`"x"`, `"${local.v%d}${local.v%d}"`), "computes more"},
		"doubled lists":    {doubling(`1`, `[local.v%d, local.v%d]`), "computes more"},
		"loops":            {value(`[for r in [range(1000)] : [for a in r : [for b in r : [for c in r : 1]]]]`), "computes more"},
		"product":          {value(`setproduct(range(1000), range(1000), range(1000))`), "computes more"},
		"for_each":         {`queue "q" { for_each = flatten([for n in range(21) : range(1000)]) }`, "20000 blocks"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if got := problems(t, backend+c.source, working()); !strings.Contains(got, c.want) || len(got) > 1000 {
				t.Errorf("got %.1000s, want %s", got, c.want)
			}
		})
	}
}

func FuzzParse(f *testing.F) {
	f.Add(backend + `queue "q" { for_each = { for k in ["a", "b"] : k => local.n } }` + "\nlocals { n = [1, null] }")
	f.Add(backend + "queue \"q\" {}\nschedule \"s\" {\ncron = \"@daily\"\nqueue = \"q\"\npayload = var.v\n}\nvariable \"v\" { default = { a = 1 } }")
	f.Add(backend + "executor \"e\" {\nplugin = \"http\"\nenv = { A = true ? \"${1 + 1}\" : null }\nconfig { a = [] }\n}")
	f.Fuzz(func(t *testing.T, source string) {
		if strings.Contains(source, "file") {
			t.Skip("it could read any file")
		}
		if _, err := config.Parse("hostler.hcl", []byte(source), working()); err != nil {
			problems(t, source, working())
		}
	})
}
