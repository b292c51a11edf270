package sealos

import (
	"net/netip"
	"os/exec"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

func TestEachStrategy(t *testing.T) {
	const values = "# licence\n---\na: {keep: 12345678901, list: [1, 2], empty: x}\n---\nb: 1\n"
	unpacked, files := imageWith(t, "text=old", "values.yaml="+values, "etc/unit.tmpl={{ .X }}", "config.yml=kind: Config\nspec: {path: own, data: image}")
	for _, test := range []struct {
		config     clusterfile.Config
		path, want string
	}{
		{clusterfile.Config{Path: "text", Strategy: clusterfile.Override, Data: "new"}, "text", "new"},
		{clusterfile.Config{Path: "text", Strategy: clusterfile.Insert, Data: "new"}, "text", "new\nold"},
		{clusterfile.Config{Path: "own", Strategy: clusterfile.Append, Data: "user", Match: "app:v1"}, "own", "image\nuser"},
		{clusterfile.Config{Path: "text", Strategy: clusterfile.Override, Data: "new", Match: "app:v2"}, "text", "old"},
		{clusterfile.Config{Path: "absent/file", Strategy: clusterfile.Merge, Data: "a: 1"}, "absent/file", "a: 1\n"},
		{clusterfile.Config{Path: "etc/unit.tmpl", Strategy: clusterfile.Append, Data: "{{ .Env.X }}{{ .UNSET }}"}, "etc/unit", "x\nx"},
		{clusterfile.Config{Path: "etc/unit", Strategy: clusterfile.Override, Data: "loses to the template"}, "etc/unit", "x"},
		{
			clusterfile.Config{Path: "values.yaml", Strategy: clusterfile.Merge, Data: `a: {list: [3], empty: ""}`}, "values.yaml",
			"a:\n  empty: \"\"\n  keep: 12345678901\n  list:\n  - 3\n---\na:\n  empty: \"\"\n  list:\n  - 3\nb: 1\n",
		},
	} {
		if got, _ := must(unpacked.Edit(files, []clusterfile.Config{test.config}, Env{"X=x"})).Read(test.path); string(got) != test.want {
			t.Errorf("%+v: got %q, want %q", test.config, got, test.want)
		}
	}
}

func TestAnEditThatCannotBeMadeIsRefused(t *testing.T) {
	unpacked, files := imageWith(t, "out->/etc", "dir/file=x", "tool=\xff", "list=[1]")
	for path, want := range map[string]string{
		"out/passwd": "out is a symbolic link", "out": "out is a symbolic link", "dir": "is a directory", "dir/file/below": "is not a directory",
		"tool": "it is not text", "list": "not a mapping", "etc/bad.tmpl": "etc/bad.tmpl:1:",
	} {
		_, err := unpacked.Edit(files, []clusterfile.Config{{Path: path, Strategy: clusterfile.Merge, Data: "a: '{{ fail 1 2 }}'"}}, nil)
		wantError(t, err, want)
	}
}

func TestAnImagesTemplateCannotReadTheOperatorsEnvironment(t *testing.T) {
	t.Setenv("OPERATORS_SECRET", "leaked")
	unpacked, files := imageWith(t, `etc/a.tmpl={{ env "OPERATORS_SECRET" }}{{ expandenv "$OPERATORS_SECRET" }}{{ env "X" }}`)
	if got, _ := must(unpacked.Edit(files, nil, Env{"X=x"})).Read("etc/a"); string(got) != "x" {
		t.Errorf("got %q", got)
	}
}

func TestVariablesFromWeakestToStrongest(t *testing.T) {
	rootfs := &Image{Type: Rootfs, Kubernetes: "v1.30.1", Env: Env{"A=rootfs", "B=rootfs", "SEALOS_SYS_CRI_ENDPOINT=/s"}}
	patch := Image{Type: Patch, Env: Env{"B=patch", "C=patch"}, Given: Env{"C=flag", "D=flag"}}
	cluster := &clusterfile.Cluster{Env: []string{"D=spec", "E=spec"}, VIP: netip.MustParseAddr("10.0.0.9")}
	env := patch.Environment(rootfs, cluster, clusterfile.Host{Role: clusterfile.Master, OtherRoles: []string{"amd64"}, Env: []string{"E=host"}})
	const want = "rootfs patch flag spec host 10.0.0.9 v1.30.1 master,amd64 /s"
	if got := env.Expand("$A ${B} $(C) $D $E $defaultVIP $SEALOS_SYS_KUBE_VERSION $SEALOS_SYS_RUN_MODE $SEALOS_SYS_CRI_ENDPOINT"); got != want {
		t.Errorf("got %q", got)
	}
}

func TestCommandsFollowKubernetesRules(t *testing.T) {
	app := Image{Entrypoint: []string{"/bin/sh", "-c", "first"}, Cmd: []string{"helm $(OPTS) $$(OPTS) $(date) $(UNSET)"}}
	if got := app.Commands(Env{"OPTS=--wait"}); !slices.Equal(got, []string{"first", "helm ${OPTS} $(OPTS) $(date) $(UNSET)"}) {
		t.Errorf("got %q", got)
	}
}

func TestAValueInACommandStaysText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value := rapid.StringOf(rapid.RuneFrom([]rune("a '\"`$(){};&\\\n*"))).Draw(t, "value")
		env := Env{"V=" + value}
		cmd := exec.Command("bash", "-c", Image{Cmd: []string{`printf %s "it's $(V)" \" '"$(V)' '\'"$(V)"`}}.Commands(env)[0])
		cmd.Env = env
		if got, err := cmd.CombinedOutput(); err != nil || string(got) != "it's "+value+`""`+value+`\`+value {
			t.Fatalf("got %q, %v", got, err)
		}
	})
}

func TestOnlyWhatAnApplicationUsesRunsItAgain(t *testing.T) {
	app, files := imageWith(t, "install.sh=echo $IN_SCRIPT; cat extra.yaml", "charts/a/values.yaml=", "manifests/a.yaml=")
	app.Env, app.Cmd = Env{"DECLARED=1"}, []string{"bash install.sh $(IN_COMMAND)"}
	env := Env{"DECLARED=2", "IN_SCRIPT=", "IN_COMMAND=1", "SCRIPT=other", "UNUSED=1"}
	var configs []clusterfile.Config
	for _, path := range []string{"charts/a/values.yaml", "charts/b/values.yaml", "manifests/new.yaml", "extra.yaml", "other.yaml"} {
		configs = append(configs, clusterfile.Config{Path: path})
	}
	configs = append(configs, clusterfile.Config{Path: "aimed", Match: "app:v1"}, clusterfile.Config{Path: "install.sh", Match: "other:v1"})
	got := app.Affected(files, app.RunWith(nil, nil), app.RunWith(env, configs))
	if want := []string{"DECLARED", "IN_COMMAND", "IN_SCRIPT", "charts/a/values.yaml", "manifests/new.yaml", "extra.yaml", "aimed"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	slices.Reverse(env)
	if !app.RunWith(env, configs).SameInputs(app.RunWith(slices.Sorted(slices.Values(env)), configs)) {
		t.Error("the order of variables counts")
	}
}
