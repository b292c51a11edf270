package helm

import (
	"bytes"
	"context"
	"fmt"

	"helm.sh/helm/v4/pkg/action"
	chartv2 "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
)

// Render gives the manifests of a packed chart, hooks included, without asking a cluster.
func (r Release) Render(ctx context.Context, archive []byte, values Values) (string, error) {
	chart, err := loader.LoadArchive(bytes.NewReader(archive))
	if err != nil {
		return "", err
	}
	return r.render(ctx, chart, values)
}

// RenderPath renders a chart's directory or archive for no Kubernetes in particular, with the values that its name gives.
func RenderPath(ctx context.Context, path string, valuesOf func(name string) (Values, error)) (string, error) {
	chart, err := loader.Load(path)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	values, err := valuesOf(chart.Name())
	if err != nil {
		return "", fmt.Errorf("the values of %s: %w", path, err)
	}
	chart.Metadata.KubeVersion = ""
	return Release{Name: chart.Name(), Namespace: "default"}.render(ctx, chart, values)
}

func (r Release) render(ctx context.Context, chart *chartv2.Chart, values Values) (string, error) {
	settings, err := values.decode()
	if err != nil {
		return "", err
	}
	install := action.NewInstall(newConfiguration())
	install.ReleaseName, install.Namespace, install.DryRunStrategy, install.IncludeCRDs = r.Name, r.Namespace, action.DryRunClient, true
	result, err := install.RunWithContext(ctx, chart, settings)
	if err != nil {
		return "", fmt.Errorf("rendering chart %s: %w", chart.Name(), err)
	}
	rendered, err := asV1(result)
	if err != nil {
		return "", err
	}
	manifest := rendered.Manifest
	for _, hook := range rendered.Hooks {
		manifest += "---\n" + hook.Manifest + "\n"
	}
	return manifest, nil
}
