package clusterfile_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/templates"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

func saved(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestATemplateSeesValuesAndVariables(t *testing.T) {
	t.Setenv("FROM_PROCESS", "process")
	file := saved(t, "f", header+`  env: [B=file, 'C={{ env "FROM_PROCESS" }} {{ env "A" }}{{ .Values.absent }}']
  hosts:
  - {roles: [master], ips: [{{ ipAt .Values.net 2 }}]}
  - roles: [node]
    ips: {{ .Values.nodes | toYaml | nindent 6 }}
`)
	inputs := clusterfile.Inputs{Values: map[string]any{"net": "10.0.0.9/24", "nodes": []string{"10.0.0.7"}}, Env: []string{"A=flag", "B=flag"}}
	c, err := inputs.Load(file)
	if err != nil {
		t.Fatal(err)
	}
	if got := endpoints(c.Hosts); got != "10.0.0.2:22,10.0.0.7:22" || !slices.Equal(slices.Concat(c.GivenEnv, c.Env), []string{"A=flag", "B=flag", "B=file", "C=process flag"}) {
		t.Errorf("got hosts %s and env %q", got, c.Env)
	}
}

func TestABadTemplateIsRefusedWithItsLine(t *testing.T) {
	for text, want := range map[string]string{
		`  env: ['{{ env "A" "B" }}']`:                         "f:7:",
		`  ssh: {passwd: "a{{secret}}"}`:                       "f:7: this is not a valid template; to",
		`  env: ['A={{ oops']`:                                 `to write {{ as text`,
		`# {{ range until 9999 }}{{ repeat 9999 "x" }}{{end}}`: "more than 8 MiB",
	} {
		if _, err := clusterfile.Load(saved(t, "f", minimal+text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestAConfigFileIsNotRenderedAndHasItsOwnLines(t *testing.T) {
	const config = "\ufeffkind: Config\r\nmetadata: {name: a}\r\nspec:\r\n  path: ./etc/a.tmpl\r\n  data: '{{ .X }}'\r\n"
	file := saved(t, "f", minimal+"---\nkind: Config\nmetadata: {name: a}\nspec: {path: replaced}\n")
	c, err := clusterfile.Inputs{ConfigFiles: []string{saved(t, "more", config)}}.Load(file)
	if want := []clusterfile.Config{{Name: "a", Path: "etc/a.tmpl", Strategy: clusterfile.Override, Data: "{{ .X }}"}}; err != nil || !slices.Equal(c.Configs, want) {
		t.Fatalf("got %+v, %v", c, err)
	}
	text, _ := c.MarshalForEditing()
	if again, err := clusterfile.Load(saved(t, "printed", string(templates.Escape(text)))); err != nil || !slices.Equal(again.Configs, c.Configs) || again.Warnings != nil {
		t.Errorf("printed and loaded again: %+v, %v", again, err)
	}
	_, err = clusterfile.Inputs{ConfigFiles: []string{saved(t, "more", "kind: Config\nspec: {path: ..}\n")}}.Load(file)
	if err == nil || !strings.Contains(err.Error(), "more:2: ") {
		t.Errorf("got %v", err)
	}
}

func TestAFileWhoseHostsAreMisspeltIsNotAboutThisMachine(t *testing.T) {
	for _, hosts := range []string{"  host: [{ips: [10.0.0.1], roles: [master]}]\n", "hosts: [{ips: [10.0.0.1], roles: [master]}]\n", "  hosts: [{roles: [master]}]\n"} {
		if c, err := clusterfile.Parse("f", []byte(header+hosts)); err == nil {
			t.Errorf("%q gives the hosts %v", hosts, c.Hosts)
		}
	}
}
