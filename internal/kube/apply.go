package kube

import (
	"context"
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"
)

// fieldsOf goes through JSON, so that an object compares with one that the server has sent.
func fieldsOf[T any](object *T) (fields unstructured.Unstructured, err error) {
	body, err := json.Marshal(object)
	if err == nil {
		err = json.Unmarshal(body, &fields.Object)
	}
	return fields, err
}

func withoutStatus[T any](object *T, drop bool) ([]byte, error) {
	fields, err := fieldsOf(object)
	if err != nil {
		return nil, err
	}
	if drop {
		delete(fields.Object, "status")
	}
	return json.Marshal(fields.Object)
}

// wanted is the object as it is applied: with its kind, and with no status.
func (k Kind[T]) wanted(object *T) (unstructured.Unstructured, error) {
	fields, err := fieldsOf(object)
	fields.SetAPIVersion(k.APIVersion)
	fields.SetKind(k.Name)
	delete(fields.Object, "status")
	return fields, err
}

// Manifest is what Apply would send, as YAML.
func (k Kind[T]) Manifest(object *T) (string, error) {
	fields, err := k.wanted(object)
	if err != nil {
		return "", err
	}
	text, err := yaml.Marshal(fields.Object)
	return string(text), err
}

// Apply creates or updates an object by server-side apply. Slipway then owns exactly the fields
// that object has: one that it applied before and leaves out now is removed. An unknown field is an error.
func (k Kind[T]) Apply(ctx context.Context, c *Client, object *T) error {
	fields, err := k.wanted(object)
	if err != nil {
		return err
	}
	body, err := json.Marshal(fields.Object)
	if err != nil {
		return err
	}
	request := k.request(c, "PATCH", fields.GetNamespace()).Name(fields.GetName()).Param("force", "true")
	return k.failed("applying", fields.GetNamespace(), fields.GetName(), write(ctx, request, types.ApplyPatchType, body))
}

// InStep reports whether the object exists, and has every field of this one with the same value.
func (k Kind[T]) InStep(ctx context.Context, c *Client, object *T) (bool, error) {
	fields, err := k.wanted(object)
	if err != nil {
		return false, err
	}
	live, err := Kind[unstructured.Unstructured](k).Get(ctx, c, fields.GetNamespace(), fields.GetName())
	if live == nil {
		return false, err
	}
	found, err := fieldsOf(&live.Object)
	return holds(found.Object, fields.Object), err
}

// holds compares decoded JSON. The server may add keys to a map, but no items to a list.
func holds(found, wanted any) bool {
	switch wanted := wanted.(type) {
	case nil:
		return true
	case map[string]any:
		fields, _ := found.(map[string]any)
		for key, value := range wanted {
			if !holds(fields[key], value) {
				return false
			}
		}
		return true
	case []any:
		items, _ := found.([]any)
		return slices.EqualFunc(items, wanted, holds)
	default:
		return found == wanted
	}
}
