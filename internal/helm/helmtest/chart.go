// Package helmtest makes small charts for tests, and stands in for the Job controller that their hooks need.
package helmtest

import (
	"context"
	"fmt"
	"os"
	"testing"

	"helm.sh/helm/v4/pkg/chart/common"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	batchv1 "k8s.io/api/batch/v1"

	"github.com/slipway-k8s/slipway/internal/kube"
)

// Jobs is the kind of a chart's hooks.
var Jobs = kube.Kind[batchv1.Job]{APIVersion: "batch/v1", Name: "Job", Plural: "jobs"}

// Pack returns the archive of a chart with these templates.
func Pack(t *testing.T, name, version string, templates ...string) []byte {
	t.Helper()
	content := &chart.Chart{Metadata: &chart.Metadata{APIVersion: chart.APIVersionV2, Name: name, Version: version}}
	for i, text := range templates {
		content.Templates = append(content.Templates, &common.File{Name: fmt.Sprintf("templates/%d.yaml", i), Data: []byte(text)})
	}
	path, err := chartutil.Save(content, t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	archive, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return archive
}

// Hook is the template of a Job that runs at an event such as pre-delete, and is named after it.
func Hook(event string) string {
	return fmt.Sprintf(`apiVersion: batch/v1
kind: Job
metadata: {name: %[1]s, annotations: {helm.sh/hook: %[1]s, helm.sh/hook-delete-policy: "before-hook-creation,hook-succeeded"}}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: hook, image: hook}]}}}
`, event)
}

// EndJobs lets every Job of a namespace that has not ended succeed, or fail.
func EndJobs(ctx context.Context, api *kube.Client, namespace string, succeed bool) error {
	status := `"failed": 1, "conditions": [{"type": "FailureTarget", "status": "True"}, {"type": "Failed", "status": "True"}]`
	if succeed {
		status = `"succeeded": 1, "completionTime": "2026-01-01T00:00:01Z", "conditions": [{"type": "SuccessCriteriaMet", "status": "True"}, {"type": "Complete", "status": "True"}]`
	}
	jobs, err := Jobs.List(ctx, api, namespace, "")
	for _, job := range jobs {
		if err == nil && len(job.Status.Conditions) == 0 {
			err = Jobs.PatchJSON(ctx, api, namespace, job.Name, []byte(`{"status": {"startTime": "2026-01-01T00:00:00Z", `+status+`}}`), "status")
		}
	}
	return err
}
