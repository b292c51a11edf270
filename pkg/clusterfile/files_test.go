package clusterfile_test

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"helm.sh/helm/v4/pkg/strvals"
	"sigs.k8s.io/yaml"

	"github.com/slipway-k8s/slipway/internal/fault"
	"github.com/slipway-k8s/slipway/internal/kubeadmapi"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

func TestTheExampleHasThreeMastersTwoWorkersAndNoWarnings(t *testing.T) {
	c, err := clusterfile.Load("../../Clusterfile.example")
	if err != nil {
		t.Fatal(err)
	}
	if len(c.HostsWithRole(clusterfile.Master)) != 3 || len(c.HostsWithRole(clusterfile.Node)) != 2 || c.Warnings != nil {
		t.Errorf("got hosts %v and warnings %q", c.Hosts, c.Warnings)
	}
}

func TestTheManualsExamplesLoadWithNoWarnings(t *testing.T) {
	manual, err := os.ReadFile("../../docs/clusterfile.md")
	if err != nil {
		t.Fatal(err)
	}
	var documents []string
	for _, block := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(string(manual), -1) {
		documents = append(documents, block[1])
	}
	checkPrefixes(t, parse(t, strings.Join(documents, "---\n")).Warnings)
}

func TestTheExamplesCommentedDocumentsLoadWithNoWarnings(t *testing.T) {
	example, err := os.ReadFile("../../Clusterfile.example")
	if err != nil {
		t.Fatal(err)
	}
	live, commented, _ := strings.Cut(string(example), "# ---\n")
	c := parse(t, live+"---\n"+regexp.MustCompile("(?m)^# ").ReplaceAllString(commented, ""))
	if c.Storage == nil || len(c.Databases) != 1 || c.Warnings != nil {
		t.Errorf("got storage %v, databases %v and warnings %q", c.Storage, c.Databases, c.Warnings)
	}
}

func TestRealSealosFilesGiveTheirExpectedResult(t *testing.T) {
	const dir = "../../../shared/clusterfiles"
	table, err := os.ReadFile(filepath.Join(dir, "expected.tsv"))
	if errors.Is(err, fs.ErrNotExist) {
		t.Skip("other people's Clusterfiles are not in", dir)
	} else if err != nil {
		t.Fatal(err)
	}
	for _, row := range strings.Split(strings.TrimSpace(string(table)), "\n")[1:] {
		cells := strings.Split(row, "\t")
		file, want, verdict := cells[0], cells[1:5], cells[5]
		t.Run(file, func(t *testing.T) {
			if own, err := clusterfile.OwnAddress(); err == nil {
				want[1] = strings.Replace(want[1], "LOCAL", own.String(), 1)
			} else if strings.HasPrefix(want[1], "LOCAL") {
				t.Skip(err)
			}
			c, err := clusterfile.Load(filepath.Join(dir, file))
			if verdict == "needs-values" {
				if err == nil || !strings.Contains(err.Error(), "--values") {
					t.Errorf("with no values: %v", err)
				}
				c, err = clusterfile.Inputs{Values: valuesIn(t, cells[6])}.Load(filepath.Join(dir, file))
			}
			if verdict == "reject" && errors.Is(err, fault.ErrBadInput) {
				return
			}
			if verdict == "reject" || err != nil {
				t.Fatalf("got %v, want %s", err, verdict)
			}
			masters, nodes := endpoints(c.HostsWithRole(clusterfile.Master)), endpoints(c.HostsWithRole(clusterfile.Node))
			if got := []string{c.Name, masters, cmp.Or(nodes, "-"), strconv.Itoa(len(c.Images))}; !slices.Equal(got, want) {
				t.Errorf("got %q, want %q", got, want)
			}
			if err := errors.Join(
				yaml.UnmarshalStrict(c.Kubeadm.Init, &kubeadmapi.InitConfiguration{}),
				yaml.UnmarshalStrict(c.Kubeadm.Cluster, &kubeadmapi.ClusterConfiguration{}),
				yaml.UnmarshalStrict(c.Kubeadm.Join, &kubeadmapi.JoinConfiguration{}),
			); err != nil {
				t.Error(err)
			}
			checkRoundTrip(t, c)
		})
	}
}

// valuesIn reads the --set flags in a note.
func valuesIn(t *testing.T, note string) map[string]any {
	values := map[string]any{}
	for _, flag := range regexp.MustCompile(`--set (\S+)`).FindAllStringSubmatch(note, -1) {
		if err := strvals.ParseInto(flag[1], values); err != nil {
			t.Fatal(err)
		}
	}
	return values
}

func FuzzAFileIsRefusedOrSurvivesARoundTrip(f *testing.F) {
	for _, file := range []string{tidy, untidy, withSecrets, everyLonghornField, everyCephField, everyPostgresField, withKubelet + "newer: {a: [1, yes, b]}\nsyncFrequency: 1m\n", withConfiguration + "apiServer: {extraArgs: {a: b}, timeoutForControlPlane: 1m}\n"} {
		f.Add(file)
	}
	f.Fuzz(func(t *testing.T, file string) {
		if c, err := clusterfile.Parse("f", []byte(file)); err == nil {
			checkRoundTrip(t, c)
		} else if !errors.Is(err, fault.ErrBadInput) {
			t.Fatal(err)
		}
	})
}
