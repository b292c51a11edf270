package kube

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/restmapper"
	"sigs.k8s.io/yaml"
)

// Manifest is objects of any kinds, in the order in which they are applied.
type Manifest []*unstructured.Unstructured

// ParseManifest reads YAML documents, and passes over empty ones.
func ParseManifest(text []byte) (manifest Manifest, err error) {
	for decoder := utilyaml.NewYAMLToJSONDecoder(bytes.NewReader(text)); ; {
		var object *unstructured.Unstructured
		if err := decoder.Decode(&object); errors.Is(err, io.EOF) {
			return manifest, nil
		} else if err != nil {
			return nil, err
		}
		if object != nil {
			manifest = append(manifest, object)
		}
	}
}

// Without leaves out the objects of these kinds.
func (m Manifest) Without(kinds ...string) Manifest {
	return slices.DeleteFunc(slices.Clone(m), func(object *unstructured.Unstructured) bool { return slices.Contains(kinds, object.GetKind()) })
}

// YAML is the inverse of ParseManifest.
func (m Manifest) YAML() (string, error) {
	documents := make([][]byte, len(m))
	for i, object := range m {
		var err error
		if documents[i], err = yaml.Marshal(object); err != nil {
			return "", err
		}
	}
	return string(bytes.Join(documents, []byte("---\n"))), nil
}

// Mapper finds the resource of a kind. It remembers the server's kinds until it is reset.
func (c *Client) Mapper() meta.ResettableRESTMapper {
	return restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(c.api.Discovery()))
}

func kindOf(mapper meta.RESTMapper, object *unstructured.Unstructured) (Kind[unstructured.Unstructured], error) {
	kind := object.GroupVersionKind()
	mapping, err := mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil {
		return Kind[unstructured.Unstructured]{}, err
	}
	return Kind[unstructured.Unstructured]{object.GetAPIVersion(), kind.Kind, mapping.Resource.Resource}, nil
}

// ApplyManifest applies each object as Kind.Apply does.
func (c *Client) ApplyManifest(ctx context.Context, manifest Manifest) error {
	mapper := c.Mapper()
	for _, object := range manifest {
		kind, err := kindOf(mapper, object)
		if err != nil {
			return err
		}
		if err := kind.Apply(ctx, c, object); err != nil {
			return err
		}
	}
	return nil
}

// DeleteManifest deletes the objects that exist, last first.
func (c *Client) DeleteManifest(ctx context.Context, manifest Manifest) error {
	mapper := c.Mapper()
	for _, object := range slices.Backward(manifest) {
		kind, err := kindOf(mapper, object)
		if meta.IsNoMatchError(err) {
			continue
		}
		if err != nil {
			return err
		}
		if err := kind.Delete(ctx, c, object.GetNamespace(), object.GetName()); err != nil {
			return err
		}
	}
	return nil
}
