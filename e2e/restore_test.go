package e2e_test

import (
	"database/sql"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/beanstalkd/go-beanstalk"
	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/redis/go-redis/v9"

	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/internal/testing/harness"
	"github.com/hostler-dev/hostler/internal/testing/poll"
)

// dumpPrefix is the prefix under which the stores in testdata were written.
const dumpPrefix = "fixture"

// restore loads a backend's dump from the folder, without the help of its adapter.
func restore(t *testing.T, b harness.Backend, folder string) client.Backend {
	backend := client.Backend{URL: b.URL(t), Dir: t.TempDir(), Prefix: dumpPrefix}
	if b.Name == "file" {
		must(t, os.CopyFS(filepath.Join(backend.Dir, "spool"), os.DirFS(filepath.Join(folder, "file"))))
		return backend
	}
	backend.Prefix = harness.NewPrefix()
	read := func(extension string) string {
		data, err := os.ReadFile(filepath.Join(folder, b.Name+extension))
		must(t, err)
		return strings.ReplaceAll(string(data), dumpPrefix, backend.Prefix)
	}
	switch b.Name {
	case "redis":
		restoreRedis(t, backend.URL, records(t, read(".txt")))
	case "beanstalkd":
		restoreBeanstalkd(t, backend.URL, records(t, read(".txt")))
	case "sqs":
		restoreSQS(t, backend.URL, records(t, read(".txt")))
	default:
		_, err := openSQL(t, backend).ExecContext(t.Context(), read(".sql"))
		must(t, err)
	}
	return backend
}

// records splits lines of quoted Go strings, and passes over comments.
func records(t *testing.T, dump string) (all [][]string) {
	for line := range strings.Lines(dump) {
		if line[0] == '#' {
			continue
		}
		var fields []string
		for line != "" {
			quoted, err := strconv.QuotedPrefix(line)
			must(t, err)
			field, err := strconv.Unquote(quoted)
			must(t, err)
			fields, line = append(fields, field), strings.TrimSpace(line[len(quoted):])
		}
		all = append(all, fields)
	}
	return all
}

func parseURL(t *testing.T, text string) *url.URL {
	u, err := url.Parse(text)
	must(t, err)
	return u
}

// openSQL reaches a backend's database as an application would.
func openSQL(t *testing.T, backend client.Backend) *sql.DB {
	u := parseURL(t, backend.URL)
	driver := map[string][2]string{
		"sqlite":   {"sqlite", filepath.Join(backend.Dir, u.Opaque) + "?_pragma=busy_timeout(60000)"},
		"postgres": {"pgx", backend.URL},
		"mysql":    {"mysql", "root@tcp(" + u.Host + ")/hostler?multiStatements=true"},
	}[u.Scheme]
	db, err := sql.Open(driver[0], driver[1])
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	return db
}

func restoreRedis(t *testing.T, server string, commands [][]string) {
	conn := redis.NewClient(&redis.Options{Addr: parseURL(t, server).Host, Protocol: 2, ReadTimeout: poll.Timeout})
	defer conn.Close()
	for _, command := range commands {
		var args []any
		for _, arg := range command {
			args = append(args, arg)
		}
		must(t, conn.Do(t.Context(), args...).Err())
	}
}

func restoreBeanstalkd(t *testing.T, server string, jobs [][]string) {
	conn, err := beanstalk.Dial("tcp", parseURL(t, server).Host)
	must(t, err)
	defer conn.Close()
	number := func(text string) uint32 {
		n, err := strconv.ParseUint(text, 10, 32)
		must(t, err)
		return uint32(n)
	}
	for _, j := range jobs {
		tube, priority, delay, ttr, body := j[0], number(j[1]), number(j[2]), number(j[3]), j[4]
		_, err := beanstalk.NewTube(conn, tube).Put([]byte(body), priority, time.Duration(delay)*time.Second, time.Duration(ttr)*time.Second)
		must(t, err)
	}
}

func localSQS(t *testing.T, server string) *sqs.Client {
	return sqs.New(sqs.Options{
		Region: "us-east-1", BaseEndpoint: new(parseURL(t, server).Query().Get("endpoint")),
		Credentials: credentials.NewStaticCredentialsProvider("test", "test", ""),
	})
}

func restoreSQS(t *testing.T, server string, messages [][]string) {
	api := localSQS(t, server)
	for _, m := range messages {
		name, header, body := m[0], m[1], m[2]
		queue, err := api.CreateQueue(t.Context(), &sqs.CreateQueueInput{QueueName: &name})
		must(t, err)
		_, err = api.SendMessage(t.Context(), &sqs.SendMessageInput{
			QueueUrl: queue.QueueUrl, MessageBody: &body,
			MessageAttributes: map[string]types.MessageAttributeValue{"hostler": {DataType: new("String"), StringValue: &header}},
		})
		must(t, err)
	}
}
