package processor

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/agent/protocol"
	"github.com/slipway-k8s/slipway/internal/image"
	"github.com/slipway-k8s/slipway/internal/kubefile"
	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/pkg/checker"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

// imageCluster is one master with Slipway's own image, and a home whose store has two applications.
type imageCluster struct {
	*testing.T
	home   string
	record *state.Record
	file   *clusterfile.Cluster
}

func newImageCluster(t *testing.T) *imageCluster {
	c := &imageCluster{T: t}
	c.newHome()
	return c
}

func (c *imageCluster) check(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func (c *imageCluster) newHome() {
	c.home = c.TempDir()
	store, err := image.OpenStore(filepath.Join(c.home, "images"))
	c.check(err)
	for _, name := range []string{"helm", "calico"} {
		dir := c.TempDir()
		c.check(os.WriteFile(dir+"/Kubefile", []byte("FROM scratch\nENV SIZE=1\nCMD install-"+name), 0o600))
		_, err := kubefile.Build{Store: store, File: dir + "/Kubefile", Context: dir, Name: name, Arch: "amd64"}.Run(c.Context())
		c.check(err)
	}
}

// plan records its intent, as a run does before it touches a host.
func (c *imageCluster) plan(spec string, env []string, only ...string) (*session, []application) {
	c.Helper()
	file, err := clusterfile.Inputs{Env: env}.Parse("f", []byte("kind: Cluster\nmetadata: {name: c}\nspec: {hosts: [{ips: [192.0.2.1], roles: [master]}], "+spec+"}"))
	c.check(err)
	s, err := openSession("plan", Target{Cluster: file}, Options{Home: c.home})
	c.check(err)
	defer s.close()
	s.desired, s.record, s.recorded, s.installation.Images = file, c.record, c.file, only
	if c.record != nil {
		s.images = slices.Clone(c.record.SealosImages)
	} else {
		c.record = &state.Record{}
	}
	s.Adopt = true // spares the look at upstream
	c.check(s.openPayload(c.Context(), file))
	s.know(file.Hosts...)[0].Facts = &checker.Facts{Arch: "amd64", Record: &protocol.Record{}}
	w := &work{plan: newPlan("c"), masters: desiredMasters(file)}
	c.check(s.resolveImages(c.Context()))
	c.check(s.planApplications(c.Context(), w))
	s.pinImages(c.record)
	c.file = file
	return s, w.applications
}

func (c *imageCluster) want(due []application, reasons ...string) {
	c.Helper()
	var got []string
	for _, application := range due {
		got = append(got, application.reason)
	}
	if !slices.Equal(got, reasons) {
		c.Fatalf("got %q, want %q", got, reasons)
	}
}

func (c *imageCluster) finish(due []application) {
	for _, application := range due {
		c.record.Applications = slices.Insert(c.record.Applications, 0, application.Run)
	}
}

const bothApplications = "image: [kubernetes:v1.34.3, calico, helm]"

func TestAnApplicationKeepsTheVariablesThatItWasGiven(t *testing.T) {
	c := newImageCluster(t)
	_, due := c.plan(bothApplications, []string{"SIZE=2"})
	c.want(due, "run calico: it is new", "run helm: it is new")
	c.finish(due)
	_, due = c.plan(bothApplications+", env: [UNUSED=1]", nil)
	c.want(due)
	_, due = c.plan(bothApplications, []string{"SIZE=3"}, "helm")
	c.want(due, "run helm: SIZE changed")
}

func TestRunIsNotHeldUpByAnApplicationThatFailed(t *testing.T) {
	c := newImageCluster(t)
	c.plan("image: [kubernetes:v1.34.3, calico]", nil)
	_, due := c.plan(bothApplications, nil, "helm", "calico")
	c.want(due, "run helm: it is new", "run calico: it is new")
}

func TestSpecCommandStaysWithItsImageAndCanBeCorrected(t *testing.T) {
	c := newImageCluster(t)
	for _, step := range [][2]string{
		{"image: [kubernetes:v1.34.3, calico], command: [misspelt]", "misspelt"},
		{bothApplications + ", command: [corrected]", "corrected install-helm"},
		{bothApplications, "install-calico install-helm"},
	} {
		s, _ := c.plan(step[0], nil)
		var commands []string
		for _, pinned := range s.images {
			commands = append(commands, pinned.Commands(nil)...)
		}
		if got := strings.Join(commands, " "); got != step[1] {
			t.Errorf("%s: got %q", step[0], got)
		}
	}
}

func TestAnImageThatNoMasterWasGivenIsUnpackedAgainOrDropped(t *testing.T) {
	c := newImageCluster(t)
	c.plan(bothApplications, []string{"SIZE=2"})
	c.newHome()
	s, due := c.plan("image: [kubernetes:v1.34.3, calico]", nil)
	c.want(due, "run calico: it is new")
	if len(s.images) != 1 || s.images[0].Given.Get("SIZE") != "2" {
		t.Errorf("got %+v", s.images)
	}
}
