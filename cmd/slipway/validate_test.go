package main

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/fault"
)

const oneMasterFile = "kind: Cluster\nmetadata: {name: one}\nspec:\n  image: [absent:v1]\n  hosts: [{ips: [10.0.0.1], roles: [master]}]\n"

func validateFile(t *testing.T, content string, flags ...string) (stdout, stderr *bytes.Buffer, err error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "Clusterfile")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	stdout, stderr = &bytes.Buffer{}, &bytes.Buffer{}
	root := newRootCommand()
	root.SetOut(stdout)
	root.SetErr(stderr)
	root.SetArgs(append([]string{"validate", "-f", path}, flags...))
	return stdout, stderr, root.ExecuteContext(t.Context())
}

func TestValidateJSONHasEmptyListsAndNullOnlyForNoStorage(t *testing.T) {
	stdout, _, err := validateFile(t, oneMasterFile, "-o", "json")
	if err != nil {
		t.Fatal(err)
	}
	const want = `{"name":"one","masters":["10.0.0.1:22"],"nodes":[],"images":["absent:v1"],"network":"none",` +
		`"vip":"10.103.97.2","apiPort":6443,"podSubnet":"100.64.0.0/10","serviceSubnet":"10.96.0.0/22","storage":null,"databases":[],"warnings":[]}`
	var got bytes.Buffer
	if err := json.Compact(&got, stdout.Bytes()); err != nil || got.String() != want {
		t.Errorf("got %s, %v", stdout, err)
	}
}

func TestValidateShowsStorageAndDatabases(t *testing.T) {
	const file = oneMasterFile + "---\nkind: Storage\nspec: {provider: Longhorn}\n---\nkind: Postgres\nmetadata: {name: db}\nspec: {size: 2 GiB}\n"
	for format, want := range map[string]string{
		"json": `"storage": "longhorn", "databases": [ { "name": "db", "namespace": "default", "instances": 3, "size": "2Gi" } ]`,
		"text": "Storage longhorn Databases default/db (3 x 2Gi)",
	} {
		stdout, _, err := validateFile(t, file, "-o", format)
		if got := strings.Join(strings.Fields(stdout.String()), " "); err != nil || !strings.Contains(got, want) {
			t.Errorf("got %s, %v", stdout, err)
		}
	}
}

func TestValidateWarnsOnStderrAndSucceeds(t *testing.T) {
	stdout, stderr, err := validateFile(t, oneMasterFile+"  netwrk: none\n")
	if err != nil || !strings.Contains(stdout.String(), "is valid") || !strings.Contains(stderr.String(), `Clusterfile:6: unknown field "spec.netwrk"`) {
		t.Errorf("got %v, stdout %q, stderr %q", err, stdout, stderr)
	}
}

func TestValidateExitsWithTwoAndPrintsNoResultForBadInput(t *testing.T) {
	for _, flags := range [][]string{{"-o", "json"}, {"-f", filepath.Join(t.TempDir(), "absent")}} {
		if stdout, _, err := validateFile(t, oneMasterFile+"  vip: x\n", flags...); fault.ExitCode(err) != 2 || stdout.Len() > 0 {
			t.Errorf("%q gave %v and stdout %q", flags, err, stdout)
		}
	}
}
