package encoder

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"unsafe"
)

// linear is a dense layer, or the scale and shift of a layer norm.
type linear struct{ weight, bias []float32 }

type layer struct {
	query, key, value, mixed, mixedNorm linear
	expand, contract, outputNorm        linear
}

// weights are views into a safetensors file of a BERT model.
type weights struct {
	words, positions, segments []float32
	inputNorm                  linear
	layers                     []layer
}

const floatBytes = 4

// tensorFile reads tensors by name and keeps the first error.
type tensorFile struct {
	index map[string]struct {
		Type    string `json:"dtype"`
		Offsets [2]int `json:"data_offsets"`
	}
	data []byte
	err  error
}

func readWeights(file []byte, vocabularySize int) (*weights, error) {
	const lengthBytes = 8
	if binary.NativeEndian.Uint16([]byte{1, 0}) != 1 {
		return nil, errors.New("the encoder needs a little-endian processor")
	}
	if len(file) < lengthBytes || binary.LittleEndian.Uint64(file) > uint64(len(file[lengthBytes:])) {
		return nil, errors.New("not a safetensors file")
	}
	dataStart := lengthBytes + binary.LittleEndian.Uint64(file)
	f := &tensorFile{data: file[dataStart:]}
	if err := json.Unmarshal(file[lengthBytes:dataStart], &f.index); err != nil {
		return nil, fmt.Errorf("not a safetensors file: %w", err)
	}

	w := &weights{
		words:     f.floats("embeddings.word_embeddings.weight", vocabularySize*Width),
		positions: f.floats("embeddings.position_embeddings.weight", positions*Width),
		segments:  f.floats("embeddings.token_type_embeddings.weight", 2*Width),
		inputNorm: f.linear("embeddings.LayerNorm", Width, 1),
	}
	for {
		prefix := fmt.Sprintf("encoder.layer.%d.", len(w.layers))
		if _, found := f.index[prefix+"output.dense.weight"]; !found && len(w.layers) > 0 {
			return w, f.err
		}
		w.layers = append(w.layers, layer{
			query:      f.linear(prefix+"attention.self.query", Width, Width),
			key:        f.linear(prefix+"attention.self.key", Width, Width),
			value:      f.linear(prefix+"attention.self.value", Width, Width),
			mixed:      f.linear(prefix+"attention.output.dense", Width, Width),
			mixedNorm:  f.linear(prefix+"attention.output.LayerNorm", Width, 1),
			expand:     f.linear(prefix+"intermediate.dense", innerWidth, Width),
			contract:   f.linear(prefix+"output.dense", Width, innerWidth),
			outputNorm: f.linear(prefix+"output.LayerNorm", Width, 1),
		})
	}
}

func (f *tensorFile) linear(name string, outputs, inputs int) linear {
	return linear{weight: f.floats(name+".weight", outputs*inputs), bias: f.floats(name+".bias", outputs)}
}

func (f *tensorFile) floats(name string, count int) []float32 {
	if f.err != nil {
		return nil
	}
	tensor := f.index[name]
	from, to := tensor.Offsets[0], tensor.Offsets[1]
	if tensor.Type != "F32" || from < 0 || to < from || to > len(f.data) || to-from != count*floatBytes {
		f.err = fmt.Errorf("tensor %s is missing, or is not %d 32-bit floats", name, count)
		return nil
	}
	return unsafe.Slice((*float32)(unsafe.Pointer(&f.data[from])), count) //nolint:gosec // bounds are checked above
}
