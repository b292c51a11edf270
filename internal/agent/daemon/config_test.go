//go:build linux

package daemon

import (
	"os"
	"testing"
)

func TestBadConfigIsRefusedWithItsCause(t *testing.T) {
	const valid = `"version":1,"nodeName":"a","nodeIP":"10.0.0.1","apiPort":6443`
	for content, want := range map[string]string{
		`{`:                          "unexpected end",
		`{"version":2,"apiPort":{}}`: "format version 2",
		`{"version":1}`:              "are required",
		`{` + valid + `,"balancer":{"vip":"10.9.9.9"}}`:                          "no masters",
		`{` + valid + `,"balancer":{"masters":["10.0.0.2"]}}`:                    "the VIP must be",
		`{` + valid + `,"balancer":{"vip":"10.9.9.9","masters":["fd00::1"]}}`:    "master fd00::1",
		`{` + valid + `,"podNetwork":{"subnets":["10.1.0.0/16","10.2.0.0/16"]}}`: "one of each address family",
	} {
		path := configIn(t.TempDir())
		must(t, os.WriteFile(path, []byte(content), 0o600))
		_, err := loadConfig(path)
		if err == nil {
			t.Fatalf("accepted %s", content)
		}
		must(t, contains(err.Error(), want))
	}
}
