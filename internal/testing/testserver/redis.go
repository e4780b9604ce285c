package testserver

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"strconv"

	"github.com/redis/go-redis/v9"
)

// Redis runs redis-server, or the program that HOSTLER_TEST_REDIS names, with args
// after its own. It saves its data only on Stop, unless args say "--appendonly", "yes".
func Redis(args ...string) Spec {
	return Spec{
		Command: func(s *Server) (*exec.Cmd, error) {
			return redisCommand(s, append([]string{
				"--port", strconv.Itoa(s.Port), "--bind", "127.0.0.1", "--save", "", "--shutdown-on-sigterm", "save",
			}, args...)...)
		},
		Ready: func(ctx context.Context, s *Server) error {
			if _, err := RedisDo(ctx, s, "PING"); !redis.IsAuthError(err) {
				return err
			}
			return nil
		},
		URL: func(s *Server) string { return "redis://" + s.Addr() },
	}
}

func redisCommand(s *Server, args ...string) (*exec.Cmd, error) {
	program, err := Find(cmp.Or(os.Getenv("HOSTLER_TEST_REDIS"), "redis-server"))
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(program, args...)
	cmd.Dir = s.Dir
	return cmd, nil
}

// RedisDo sends one command to a Redis server or a sentinel.
func RedisDo(ctx context.Context, s *Server, command ...any) (any, error) {
	client := redis.NewClient(&redis.Options{Addr: s.Addr(), Protocol: 2, DisableIdentity: true, ReadTimeout: startTimeout})
	defer client.Close()
	return client.Do(ctx, command...).Result()
}
