package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/fault"
	"github.com/slipway-k8s/slipway/internal/image"
	"github.com/slipway-k8s/slipway/internal/labtest"
	"github.com/slipway-k8s/slipway/internal/sealos"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

// user has a home and a working directory of their own.
type user struct{ *testing.T }

func newUser(t *testing.T) user {
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	t.Chdir(t.TempDir())
	u := user{t}
	u.emptyHome()
	return u
}

func (u user) emptyHome() { u.Setenv("SLIPWAY_HOME", u.TempDir()) }

func (u user) write(files map[string]string) {
	for name, content := range files {
		if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			u.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(content), 0o644); err != nil {
			u.Fatal(err)
		}
	}
}

func (u user) try(args ...string) (string, error) {
	var stdout bytes.Buffer
	root := newRootCommand()
	root.SetArgs(args)
	root.SetOut(&stdout)
	root.SetErr(u.Output())
	err := root.ExecuteContext(u.Context())
	return stdout.String(), err
}

func (u user) run(args ...string) string {
	u.Helper()
	stdout, err := u.try(args...)
	if err != nil {
		u.Fatalf("%q: %v", args, err)
	}
	return stdout
}

func (u user) wantBadInput(want string, args ...string) {
	u.Helper()
	if _, err := u.try(args...); fault.ExitCode(err) != 2 || !strings.Contains(err.Error(), want) {
		u.Fatalf("%q: got %v, want bad input with %q", args, err, want)
	}
}

func (u user) images() (entries []image.Entry) {
	if err := json.Unmarshal([]byte(u.run("images", "-o", "json")), &entries); err != nil {
		u.Fatal(err)
	}
	return entries
}

func (u user) wantImages(want []image.Entry) {
	u.Helper()
	if got := u.images(); !slices.Equal(got, want) {
		u.Fatalf("got %v, want %v", got, want)
	}
}

func (u user) unpacked(name, arch string) *sealos.Image {
	u.Helper()
	store, err := openImageStore()
	if err != nil {
		u.Fatal(err)
	}
	source, err := store.Named(name, arch)
	if err != nil {
		u.Fatal(err)
	}
	unpacked, err := sealos.Unpack(u.Context(), store, name, arch, source, nil)
	if err != nil {
		u.Fatal(err)
	}
	return unpacked
}

func startRegistry(t *testing.T) string {
	return labtest.StartRegistry(t, func(argv ...string) *exec.Cmd { return exec.Command(argv[0], argv[1:]...) })
}

var bothPlatforms = []string{"--platform", "linux/amd64,linux/arm64"}

func TestImagesGoThroughARegistryWithAPasswordAndThroughArchives(t *testing.T) {
	registry, u := startRegistry(t), newUser(t)
	name := registry + "/team/app:v1"
	u.write(map[string]string{"Kubefile": "FROM scratch\nCOPY file /etc/\nCMD echo $TARGETARCH", "file": "content"})
	u.run(append([]string{"build", "-t", name}, bothPlatforms...)...)
	built := u.images()

	if _, err := u.try("push", name); err == nil || !strings.Contains(err.Error(), "401") && !strings.Contains(err.Error(), "UNAUTHORIZED") {
		t.Fatalf("a push with no login: %v", err)
	}
	u.wantBadInput("cannot log in", "login", "-u", labtest.RegistryUser, "-p", "wrong", registry)
	u.run("login", "-u", labtest.RegistryUser, "-p", labtest.RegistryPassword, "http://"+registry)
	u.run("push", name)
	u.run("tag", name, "localhost/other:v2")
	u.run("rmi", name)
	u.wantBadInput("not in the image store", "rmi", "other:v2", "misspelt")
	u.unpacked("other:v2", "arm64")
	u.run("rmi", "other:v2")
	if blobs, _ := os.ReadDir(os.Getenv("SLIPWAY_HOME") + "/images/blobs/sha256"); len(blobs) > 0 {
		t.Errorf("rmi left %d blobs", len(blobs))
	}
	u.run("pull", "--platform", "linux/arm64", name)
	u.run("pull", "--platform", "linux/amd64", name)
	u.wantImages(built)
	u.run("logout", registry)
	u.run("pull", name)
	u.wantBadInput("UNAUTHORIZED", "pull", "--policy", "always", name)

	u.run("save", "-o", "both.tar", name)
	u.wantBadInput("one architecture", "save", "--format", "docker-archive", "-o", "both.tar", name)
	u.emptyHome()
	u.run("load", "-i", "both.tar")
	u.wantImages(built)

	u.emptyHome()
	archive, _ := os.ReadFile("both.tar")
	u.write(map[string]string{"altered.tar": strings.Replace(string(archive), "echo $TARGETARCH", "echo $TAMPERED!!", 1)})
	u.wantBadInput("is corrupt", "load", "-i", "altered.tar")
	u.wantImages(nil)

	u.run("pull", "--creds", labtest.RegistryUser+":"+labtest.RegistryPassword, name)
	u.run("save", "--format", "docker-archive", "-o", "docker.tar", name)
	u.emptyHome()
	labtest.Run(t, exec.Command("gzip", "docker.tar")).Must()
	u.run("load", "-i", "docker.tar.gz")
	if got := u.run("inspect", name); !strings.Contains(got, "echo $TARGETARCH") {
		t.Errorf("inspect printed %s", got)
	}
}

func TestBuildEmbedsWhatChartsManifestsAndListsName(t *testing.T) {
	registry, u := startRegistry(t), newUser(t)
	u.run("login", "-u", labtest.RegistryUser, "-p", labtest.RegistryPassword, registry)
	u.write(map[string]string{"plain/Dockerfile": "FROM scratch\nCOPY . ."})
	u.run(append([]string{"build", "-t", "plain", "plain"}, bothPlatforms...)...)
	for _, name := range []string{"/chart:chosen", "/manifest:v1", "/listed/deep:v1"} {
		u.run("push", "plain", registry+name)
	}
	u.write(map[string]string{
		"app/Kubefile":                    "\ufefffrom plain\r\n# a comment\r\nENV A=\"x y\" \\\r\n  B='$A'\r\nenv C ${A} \\$kept\r\nLABEL k=${UNSET:-v}\r\nCOPY charts charts\r\nCOPY registry registry\r\nCMD [\"helm install $(A)\"]\r\n",
		"app/charts/web/Chart.yaml":       "{apiVersion: v2, name: web, version: 1.0.0, kubeVersion: <1.20.0}",
		"app/charts/web/values.yaml":      "tag: default",
		"app/.sealignore":                 "private/placeholder\n",
		"app/manifests/README.md":         "image: only/prose",
		"app/manifests/b.yaml":            "image: private/placeholder",
		"app/charts/web.values.yaml":      "tag: chosen",
		"app/charts/web/templates/a.yaml": "apiVersion: v1\nkind: Pod\nmetadata: {name: a}\nspec:\n  containers:\n  - image: \"" + registry + "/chart:{{ .Values.tag }}\"",
		"app/manifests/a.yaml.tmpl":       "- image: " + registry + "/manifest:v1 # pinned\r\n- image: {{ .ONLY_KNOWN_LATER }}\r\n",
		"app/images/shim/list":            "# more\r\n" + registry + "/listed/deep:v1\r\n",
	})
	u.run("build", "-t", "app:v1", "--platform", "linux/arm64", "app")
	app := u.unpacked("app:v1", "arm64")
	got := fmt.Sprintf("%q %q %q", app.Env, app.Cmd, app.Content.ImageNames())
	if want := `["A=x y" "B=$A" "C=x y $kept"] ["helm install $(A)"] ["chart:chosen" "listed/deep:v1" "manifest:v1"]`; got != want {
		t.Errorf("got %s", got)
	}
	if _, err := os.Stat("app/registry"); err == nil {
		t.Error("the build wrote into its context")
	}
	for kubefile, want := range map[string]string{
		"FROM scratch\n\nRUN make":          "Kubefile:3: RUN: a Kubefile has only",
		"FROM scratch\nCOPY ../plain /":     "is not in the context",
		"FROM scratch\nCOPY --from=a b /":   "--from is not supported",
		"FROM scratch\nENV A=\"never ended": "a quote is not closed",
		"COPY . .":                          "FROM must come first",
	} {
		u.write(map[string]string{"app/Kubefile": kubefile})
		u.wantBadInput(want, "build", "-t", "bad", "app")
	}
}

func TestGenWritesAFileWithTheRootfssSettings(t *testing.T) {
	u := newUser(t)
	u.write(map[string]string{
		"Kubefile":                               "FROM scratch\nLABEL sealos.io.type=rootfs version=v1.29.9 vip=\\$defaultVIP\nCOPY . .\nCOPY config.yml etc",
		"config.yml":                             "[the image's own]",
		".dockerignore":                          "**/*.tmpl",
		"etc/bad.tmpl":                           "{{ ignored, or it would fail",
		"manifests/chart/Chart.yaml":             "name: a",
		"manifests/chart/templates/_helpers.tpl": `{{ include "helm's" }}`,
		"etc/kubeadm.yml":                        "kind: ClusterConfiguration\nnetworking: {podSubnet: 10.200.0.0/16}",
		"app/Kubefile":                           "FROM scratch",
	})
	u.run("build", "-t", "rootfs", "--env", "defaultVIP=10.103.97.9")
	u.run("build", "-t", "app", "app")
	u.run("gen", "rootfs", "app", "--masters", "192.0.2.1-192.0.2.3", "--nodes", "192.0.2.9:2222", "-p", "{{ 1", "-e", "A=1,2,B=2", "--cluster", "made", "-o", "Clusterfile")
	c, err := clusterfile.Load("Clusterfile")
	if err != nil {
		t.Fatal(err)
	}
	got := fmt.Sprint(c.Name, len(c.Hosts), c.Hosts[3].Endpoint(), c.Env, c.VIP, c.PodSubnets, c.SSH.Password.Inline, c.Warnings)
	text, _ := os.ReadFile("Clusterfile")
	if want := "made4192.0.2.9:2222[A=1,2 B=2] 10.103.97.9 [10.200.0.0/16]{{ 1[]"; got != want || bytes.Count(text, []byte("\nkind: ")) != 6 {
		t.Errorf("got %s from\n%s", got, text)
	}
	u.wantBadInput("is no rootfs", "gen", "app", "rootfs", "--masters", "192.0.2.1", "--nodes", "")
	u.wantBadInput("already listed", "gen", "rootfs", "--masters", "192.0.2.1", "--nodes", "192.0.2.1")
}
