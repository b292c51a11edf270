package addon

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path"
	"strings"

	chartutil "helm.sh/helm/v4/pkg/chart/common/util"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway-k8s/slipway/internal/helm"
	"github.com/slipway-k8s/slipway/internal/image"
	"github.com/slipway-k8s/slipway/internal/kube"
)

// helperPodKey is where local-path's ConfigMap has the pod that makes and removes its directories.
const helperPodKey = "helperPod.yaml"

// findings is what a part says of the rest of its bundle.
type findings struct {
	// images are full names, and may repeat.
	images []string
	// pins are the versions of a chart's dependencies.
	pins map[string]string
}

func (p part) inspect(ctx context.Context, content []byte, version string) (found findings, err error) {
	if p.isChart() {
		found, err = inspectChart(ctx, p.chartName(), version, content)
	} else if found.images, err = imagesInManifest(content); err == nil && len(found.images) == 0 {
		err = errors.New("it names no container image")
	}
	if err != nil {
		return found, err
	}
	for i, name := range found.images {
		if found.images[i], err = image.QualifiedName(name); err != nil {
			return found, err
		}
	}
	return found, nil
}

// inspectChart reads the default values as well as rendering them, since operators are given images by flags and variables.
func inspectChart(ctx context.Context, name, version string, archive []byte) (findings, error) {
	loaded, err := loader.LoadArchive(bytes.NewReader(archive))
	if err != nil {
		return findings{}, fmt.Errorf("not a packed chart: %w", err)
	}
	if actual := strings.TrimPrefix(loaded.Metadata.Version, "v"); loaded.Name() != name || version != "" && actual != version {
		return findings{}, fmt.Errorf("it is the chart %s %s, not %s %s", loaded.Name(), actual, name, version)
	}
	rendered, err := helm.Release{Name: name, Namespace: name}.Render(ctx, archive, nil)
	if err != nil {
		return findings{}, err
	}
	images, err := imagesInManifest([]byte(rendered))
	if err != nil {
		return findings{}, err
	}
	valued, err := imagesInValues(loaded)
	found := findings{append(images, valued...), map[string]string{}}
	for _, dependency := range loaded.Metadata.Dependencies {
		found.pins[dependency.Name] = strings.TrimPrefix(dependency.Version, "v")
	}
	return found, err
}

func imagesInManifest(text []byte) (images []string, err error) {
	manifest, err := kube.ParseManifest(text)
	if err != nil {
		return nil, err
	}
	for _, object := range manifest.Without("CustomResourceDefinition") {
		if pod, ok, _ := unstructured.NestedString(object.Object, "data", helperPodKey); ok {
			inner, err := imagesInManifest([]byte(pod))
			if err != nil {
				return nil, fmt.Errorf("%s: %w", helperPodKey, err)
			}
			images = append(images, inner...)
		}
		eachMapping(object.Object["spec"], func(fields mapping) {
			if name := fields.text("image"); name != "" {
				images = append(images, name)
			}
		})
	}
	return images, nil
}

func imagesInValues(loaded *chart.Chart) (images []string, err error) {
	values, err := chartutil.CoalesceValues(loaded, nil)
	eachMapping(values.AsMap(), func(fields mapping) {
		if repository, tag := fields.text("repository"), fields.text("tag"); repository != "" && tag != "" {
			images = append(images, path.Join(fields.text("registry"), repository)+":"+tag)
		}
	})
	return images, err
}

// mapping is a node of decoded YAML.
type mapping map[string]any

func (m mapping) text(key string) string {
	text, _ := m[key].(string)
	return text
}

func eachMapping(node any, visit func(mapping)) {
	switch node := node.(type) {
	case map[string]any:
		visit(node)
		for _, child := range node {
			eachMapping(child, visit)
		}
	case []any:
		for _, child := range node {
			eachMapping(child, visit)
		}
	}
}

// programAndTag gives the last element of an image's repository, and its tag if it has one.
func programAndTag(name string) (program, tag string) {
	name, _, _ = strings.Cut(name, "@")
	program, tag, _ = strings.Cut(path.Base(name), ":")
	return program, tag
}
