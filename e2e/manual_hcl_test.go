package e2e_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/hostler-dev/hostler/internal/testing/harness"
)

func TestTheManualsHCLIsValid(t *testing.T) {
	t.Parallel()
	for _, page := range manualPages(t) {
		for i, block := range codeBlocks(readText(t, page), "hcl") {
			t.Run(fmt.Sprint(strings.TrimPrefix(page, repository+"/"), "#", i+1), func(t *testing.T) {
				t.Parallel()
				dir := t.TempDir()
				validate(t, dir, block+missingBlocks(block))
			})
		}
	}
}

func TestTheExampleConfigurationsAreValid(t *testing.T) {
	t.Parallel()
	for _, path := range filesIn(t, ".hcl", "examples", "packaging") {
		// A folder with a main.hcl is one configuration.
		parts, folder := []string{path}, filepath.Dir(path)
		if filepath.Base(path) == "main.hcl" {
			parts, _ = filepath.Glob(filepath.Join(folder, "*.hcl"))
		} else if exists(filepath.Join(folder, "main.hcl")) {
			continue
		}
		t.Run(strings.TrimPrefix(path, repository+"/"), func(t *testing.T) {
			t.Parallel()
			dir, source := t.TempDir(), ""
			must(t, os.CopyFS(dir, os.DirFS(folder)))
			for _, part := range parts {
				source += readText(t, part)
			}
			if exists(filepath.Join(folder, "main.go")) {
				build := exec.Command("go", "build", "-ldflags=-w", "-o", filepath.Join(dir, filepath.Base(folder)), folder)
				if output, err := build.CombinedOutput(); err != nil {
					t.Fatalf("%v\n%s", err, output)
				}
			}
			validate(t, dir, source)
		})
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// manualEnv has nothing of the developer's that could lead to a real server.
func manualEnv() []string {
	return []string{
		"PATH=" + os.Getenv("PATH"), "GORACE=atexit_sleep_ms=0",
		"AWS_ENDPOINT_URL=http://127.0.0.1:1", "AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test", "AWS_EC2_METADATA_DISABLED=true",
	}
}

var (
	requiredVariable = regexp.MustCompile(`env\("(\w+)"\)`)
	reference        = regexp.MustCompile(`(?m)^\s*(executor|queue|on_done|on_failure|on_dead|targets)\s*=(.*)$`)
	quotedName       = regexp.MustCompile(`"([\w.-]+)"`)
)

// validate has the binary check source, with the settings of its plugins, in dir.
func validate(t *testing.T, dir, source string) {
	t.Helper()
	file, problems := hclwrite.ParseConfig([]byte(source), "block", hcl.InitialPos)
	if problems.HasErrors() {
		t.Fatalf("%v\n%s", problems, source)
	}
	env := manualEnv()
	for _, block := range file.Body().Blocks() {
		for _, match := range requiredVariable.FindAllStringSubmatch(string(block.BuildTokens(nil).Bytes()), -1) {
			value := signingKey + match[1]
			if isURL := strings.HasSuffix(match[1], "URL"); isURL && block.Type() == "backend" {
				value = "redis://127.0.0.1:1"
			} else if isURL {
				value = "http://127.0.0.1:1"
			}
			env = append(env, match[1]+"="+value)
		}
		if block.Type() == "executor" {
			adaptToThisMachine(block.Body(), dir)
		}
	}
	must(t, os.WriteFile(filepath.Join(dir, "hostler.hcl"), file.Bytes(), 0o600))
	cmd := exec.Command(harness.Binary(t, "hostler"), "validate")
	cmd.Dir, cmd.Env = dir, env
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s\n%s", err, output, file.Bytes())
	}
}

// adaptToThisMachine takes out of an executor what only the reader's machine has: its
// user, its folder, and a plugin that the reader is to write.
func adaptToThisMachine(executor *hclwrite.Body, dir string) {
	executor.RemoveAttribute("user")
	executor.RemoveAttribute("dir")
	attribute := executor.GetAttribute("plugin")
	if attribute == nil {
		return
	}
	plugin := strings.Trim(string(attribute.Expr().BuildTokens(nil).Bytes()), ` "`)
	if strings.Contains(plugin, "/") && !exists(filepath.Join(dir, plugin)) {
		executor.SetAttributeValue("plugin", cty.StringVal("closure"))
		executor.RemoveAttribute("args")
		executor.RemoveAttribute("sha256")
		executor.RemoveAttribute("jobs_per_process")
		executor.RemoveBlock(executor.FirstMatchingBlock("config", nil))
	}
}

// missingBlocks declares what a fragment refers to and leaves out. One with a backend
// is no fragment, and must be whole.
func missingBlocks(fragment string) string {
	if regexp.MustCompile(`(?m)^backend "`).MatchString(fragment) {
		return ""
	}
	blocks := []string{"backend \"main\" {\nurl = \"redis://127.0.0.1:1\"\n}\n"}
	for _, match := range reference.FindAllStringSubmatch(fragment, -1) {
		for _, name := range quotedName.FindAllString(match[2], -1) {
			header, body := "queue "+name, " {}\n"
			if match[1] == "executor" {
				header, body = "executor "+name, " {\nplugin = \"closure\"\n}\n"
			}
			if !strings.Contains(fragment, header) && !slices.Contains(blocks, header+body) {
				blocks = append(blocks, header+body)
			}
		}
	}
	return strings.Join(blocks, "")
}
