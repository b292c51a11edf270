//go:build linux

package helm

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	releasecommon "helm.sh/helm/v4/pkg/release/common"
	release "helm.sh/helm/v4/pkg/release/v1"

	"github.com/slipway-k8s/slipway/internal/helm/helmtest"
	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/kube/kubetest"
	"github.com/slipway-k8s/slipway/internal/wait"
)

const (
	settingsTemplate = `{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {word: {{ .Values.word | default "none" | quote }}, chart: {{ .Chart.Version | quote }} }}`
	extraTemplate    = `{apiVersion: v1, kind: ConfigMap, metadata: {name: extra}}`
)

func word(text string) Values {
	return ValuesOf(struct {
		Word string `json:"word,omitempty"`
	}{text})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// place is a release in a namespace of its own.
type place struct {
	Release
	t   *testing.T
	api *kube.Client
}

func (p place) deploy(version, text string, more ...string) error {
	return p.Deploy(p.t.Context(), p.api, helmtest.Pack(p.t, "demo", version, append(more, settingsTemplate)...), word(text), time.Minute)
}

func (p place) find() *Installed {
	p.t.Helper()
	found, err := p.Find(p.api)
	must(p.t, err)
	return found
}

func (p place) has(configMap string) bool {
	p.t.Helper()
	found, err := kube.ConfigMaps.Get(p.t.Context(), p.api, p.Namespace, configMap)
	must(p.t, err)
	return found != nil
}

func (p place) expect(version, text string) {
	p.t.Helper()
	found, err := kube.ConfigMaps.Get(p.t.Context(), p.api, p.Namespace, "settings")
	must(p.t, err)
	if found == nil || found.Data["chart"] != version || found.Data["word"] != text {
		p.t.Fatalf("the cluster has %v, want %q from chart %s", found, text, version)
	}
	if installed := p.find(); !installed.Complete || !installed.Ours || installed.Version != version {
		p.t.Fatalf("the release is %+v", installed)
	}
}

// rewrite changes the stored revision, as Helm would have left it.
func (p place) rewrite(change func(*release.Release)) {
	p.t.Helper()
	configuration, err := connect(p.api, p.Namespace)
	must(p.t, err)
	last, err := p.last(configuration)
	must(p.t, err)
	change(last)
	must(p.t, configuration.Releases.Update(last))
}

// withHook runs an operation, and ends the hook that it starts.
func (p place) withHook(succeed bool, operation func() error) (err error) {
	p.t.Helper()
	ended := make(chan error, 1)
	go func() { ended <- operation() }()
	must(p.t, wait.Limit{Duration: time.Minute}.For(p.t.Context(), "Helm", func(ctx context.Context) error {
		select {
		case err = <-ended:
			return nil
		default:
			return errors.Join(errors.New("it has not returned"), helmtest.EndJobs(ctx, p.api, p.Namespace, succeed))
		}
	}))
	return err
}

func TestReleases(t *testing.T) {
	api := kubetest.Start(t)
	for name, test := range map[string]func(*testing.T, place){
		"an-upgrade-replaces-values-and-objects":       upgradeReplaces,
		"a-pending-install-resumes-with-no-hook":       pendingInstallResumes,
		"a-pending-upgrade-resumes":                    pendingUpgradeResumes,
		"a-failed-hook-leaves-the-old-version-running": failedHookChangesNothing,
		"objects-left-behind-are-taken-over":           leftoversAreTakenOver,
		"a-release-of-others-is-not-ours":              foreignRelease,
		"an-uninstall-waits-for-its-hook":              uninstallWaitsForHook,
	} {
		t.Run(name, func(t *testing.T) { test(t, place{Release{"demo", name}, t, api}) })
	}
}

func upgradeReplaces(t *testing.T, p place) {
	if p.find().Has(word("")) {
		t.Fatal("there is a release before the install")
	}
	const text = "it's: {{ text }}\n"
	must(t, p.deploy("1.0.0", text, extraTemplate))
	p.expect("1.0.0", text)
	if !p.find().Has(word(text)) || p.find().Has(word("other")) || !p.has("extra") {
		t.Fatalf("the release is %+v", p.find())
	}
	must(t, p.deploy("1.1.0", ""))
	p.expect("1.1.0", "none")
	if !p.find().Has(word("")) || p.has("extra") {
		t.Errorf("the old chart's values or objects are left: %+v", p.find())
	}
}

func pendingInstallResumes(t *testing.T, p place) {
	must(t, p.deploy("1.0.0", "one"))
	p.rewrite(func(last *release.Release) { last.SetStatus(releasecommon.StatusPendingInstall, "") })
	must(t, kube.ConfigMaps.Delete(t.Context(), p.api, p.Namespace, "settings"))
	if p.find().Has(word("one")) {
		t.Fatal("a pending release counts as complete")
	}
	must(t, p.deploy("1.0.0", "one", helmtest.Hook("pre-upgrade")))
	p.expect("1.0.0", "one")
}

func pendingUpgradeResumes(t *testing.T, p place) {
	must(t, p.deploy("1.0.0", "one"))
	upgrade := func() error { return p.deploy("1.1.0", "two", helmtest.Hook("pre-upgrade")) }
	if p.withHook(false, upgrade) == nil {
		t.Fatal("the hook was not run")
	}
	p.rewrite(func(last *release.Release) { last.SetStatus(releasecommon.StatusPendingUpgrade, "") })
	must(t, p.withHook(true, upgrade))
	p.expect("1.1.0", "two")
}

func failedHookChangesNothing(t *testing.T, p place) {
	must(t, p.deploy("1.0.0", "one"))
	// However often it fails, the revision that works is remembered, and so the hook is never passed over.
	for range revisionsKept + 1 {
		err := p.withHook(false, func() error { return p.deploy("1.1.0", "two", helmtest.Hook("pre-upgrade"), extraTemplate) })
		if err == nil || !strings.Contains(err.Error(), "pre-upgrade") || p.find().Complete || p.has("extra") {
			t.Fatalf("got %v, and the release %+v", err, p.find())
		}
	}
}

func leftoversAreTakenOver(t *testing.T, p place) {
	kubetest.Apply(t, p.api, "{apiVersion: v1, kind: Namespace, metadata: {name: "+p.Namespace+"}}\n---\n"+
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: "+p.Namespace+"}, data: {word: old}}")
	must(t, p.deploy("1.0.0", "new"))
	p.expect("1.0.0", "new")
}

func foreignRelease(t *testing.T, p place) {
	must(t, p.deploy("1.0.0", "one"))
	p.rewrite(func(last *release.Release) { last.Labels = nil })
	if p.find().Ours {
		t.Error("a release without the label counts as ours")
	}
}

func uninstallWaitsForHook(t *testing.T, p place) {
	must(t, p.deploy("1.0.0", "one", helmtest.Hook("pre-delete")))
	uninstall := func() error { return p.Uninstall(t.Context(), p.api, time.Minute) }
	if err := p.withHook(false, uninstall); err == nil || !p.has("settings") || p.find() == nil {
		t.Fatalf("after a failed hook: %v, and the release %+v", err, p.find())
	}
	must(t, p.withHook(true, uninstall))
	if p.has("settings") || p.find() != nil {
		t.Errorf("the release is left: %+v", p.find())
	}
	must(t, uninstall())
}

func TestRenderNeedsNoClusterAndShowsHooks(t *testing.T) {
	chart := helmtest.Pack(t, "demo", "1.0.0", settingsTemplate, helmtest.Hook("pre-delete"))
	text, err := Release{"demo", "somewhere"}.Render(t.Context(), chart, word("hello"))
	must(t, err)
	manifest, err := kube.ParseManifest([]byte(text))
	if err != nil || len(manifest) != 2 || !strings.Contains(text, `word: "hello"`) {
		t.Errorf("%v:\n%s", err, text)
	}
	if _, err := (Release{"demo", "somewhere"}).Render(t.Context(), []byte("not a chart"), word("")); err == nil {
		t.Error("a broken archive was rendered")
	}
}
