//go:build linux

package longhorn

import (
	"fmt"
	"testing"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/storage/storagetest"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

var backupScenarios = scenarios{
	"keys that cannot be read leave the Secret as it is":   unreadableKeys,
	"an unavailable target fails last, with its reason":    unavailableTarget,
	"a missing Secret fails only the backup target":        missingSecret,
	"a URL that Longhorn rewrites stays in step":           rewrittenURL,
	"a target that the user set by hand is not taken away": usersTarget,
}

func s3Backups() *clusterfile.Backups {
	return &clusterfile.Backups{
		Schedule: clusterfile.Schedule{Cron: "0 3 * * 0", Keep: 4}, Target: "s3://bucket@region/path", Endpoint: "https://s3.example",
		AccessKeyID: clusterfile.Secret{Inline: "private-id"}, SecretAccessKey: clusterfile.Secret{Inline: "private-key"},
	}
}

func (w *world) keys() string {
	secret, err := kube.Secrets.Get(w.t.Context(), w.api, w.namespace, ownSecret)
	w.must(err)
	if secret == nil {
		return "no Secret"
	}
	return fmt.Sprintf("%s", secret.Data)
}

func (w *world) target() *backupTarget {
	target, _, err := w.read().readTarget(w.t.Context())
	w.must(err)
	return target
}

func backupsComeAndGo(t *testing.T, w *world) {
	w.adopt(1)
	w.spec.Longhorn.Backups = s3Backups()
	for _, action := range w.converge(w.Sync).Actions {
		mentions(t, action.Detail, "!private")
		if action.Manifest != nil {
			manifest, err := action.Manifest(t.Context())
			w.must(err)
			mentions(t, manifest, "!private", "!kind: Secret")
		}
	}
	mentions(t, string(provider{w.spec}.values()), "!private")
	mentions(t, w.keys(), "AWS_ACCESS_KEY_ID:private-id", "AWS_SECRET_ACCESS_KEY:private-key", "AWS_ENDPOINTS:https://s3.example")
	mentions(t, w.target().Spec, "URL:s3://bucket@region/path Secret:slipway-backups")
	mentions(t, w.jobs()[0].Spec, "Task:backup Cron:0 3 * * 0 Retain:4")
	none(t, w.report().Problems)

	w.spec.Longhorn.Backups = nil
	w.converge(w.Sync)
	mentions(t, w.keys(), "no Secret")
	mentions(t, w.target().Spec, "URL: Secret: ")
	mentions(t, w.jobs(), "!Task:backup")
}

func unreadableKeys(t *testing.T, w *world) {
	w.adopt(1)
	backups := s3Backups()
	w.spec.Longhorn.Backups = backups
	w.converge(w.Sync)
	for _, key := range []clusterfile.Secret{{}, {File: t.TempDir() + "/absent"}} {
		backups.SecretAccessKey = key
		none(t, w.ask(w.Sync).Actions)
	}
	backups.Endpoint = ""
	w.converge(w.Sync)
	mentions(t, w.keys(), "private-id", "private-key", "!ENDPOINTS")
}

func unavailableTarget(t *testing.T, w *world) {
	w.adopt(1)
	w.spec.Longhorn.Backups = s3Backups()
	w.converge(w.Sync)

	// The run that stored new keys was killed, and the status still says that the old ones work.
	w.spec.Longhorn.Backups.AccessKeyID.Inline = "private-typo"
	w.must(w.ask(w.Sync).Actions[0].Do(t.Context()))
	w.change(func() { w.quirks.storeRefusal = "InvalidAccessKeyId: private-typo" })
	w.join(2)
	w.round()
	mentions(t, w.doImpatiently(w.ask(w.Sync)), "InvalidAccessKeyId", "!private")
	w.expectCount(2)
	mentions(t, w.report().Problems, "InvalidAccessKeyId", "!private")

	w.change(func() { w.quirks.storeRefusal = "" })
	mentions(t, storagetest.Details(w.converge(w.Sync)), "[check that the backup target is available]")
}

func missingSecret(t *testing.T, w *world) {
	w.adopt(1)
	w.spec.Longhorn.Backups = &clusterfile.Backups{Target: "s3://bucket@region/", SecretAccessKey: clusterfile.Secret{Variable: "SLIPWAY_TEST_UNSET"}}
	mentions(t, w.do(w.ask(w.Sync)), "SLIPWAY_TEST_UNSET")
	w.expectCount(1)
	w.spec.Longhorn.Backups = &clusterfile.Backups{Target: "s3://bucket@region/", SecretName: "mine"}
	mentions(t, w.do(w.ask(w.Sync)), "no Secret mine")
	w.apply("{apiVersion: v1, kind: Secret, metadata: {name: mine, namespace: %s}}", w.namespace)
	w.converge(w.Sync)
	mentions(t, w.target().Spec, "Secret:mine")
}

func rewrittenURL(t *testing.T, w *world) {
	w.adopt(1)
	w.spec.Longhorn.Backups = &clusterfile.Backups{Target: "nfs://server:/backups?nfsOptions=hard"}
	w.converge(w.Sync)
	mentions(t, w.target().Spec, "nfsOptions=soft Secret: ")
}

func usersTarget(t *testing.T, w *world) {
	w.adopt(1)
	w.must(w.patch(raw(backupTargets), "default", "spec: {backupTargetURL: 'nfs://server:/mine'}"))
	w.converge(w.Sync)
	w.converge(w.Remove)
	mentions(t, w.target().Spec, "nfs://server:/mine")
}
