package encoder

import (
	"math"
	"sync"
)

// pass is the working memory for one batch, whose texts lie side by side.
type pass struct {
	tokens                                          int
	state, query, key, value, update, inner, scores matrix
}

var passes = sync.Pool{New: func() any {
	wide := func(rows int) matrix { return newActivations(rows, MaxTokens) }
	return &pass{
		state: wide(Width), query: wide(Width), key: wide(Width), value: wide(Width), update: wide(Width),
		inner: wide(innerWidth), scores: wide(MaxTokens + tileRows),
	}
}}

func newActivations(rows, cols int) matrix {
	return matrix{data: make([]float32, rows*rowStepFor(cols)), rowStep: rowStepFor(cols), colStep: 1}
}

// rowStepFor leaves a tile of slack. An odd number of tiles spreads a column
// over all the sets of the processor's cache.
func rowStepFor(cols int) int { return ((cols+2*tileCols-1)/tileCols | 1) * tileCols }

// encode fills in the vectors of texts from their token ids.
func (w *weights) encode(batch [][]int, texts []Text) {
	p, _ := passes.Get().(*pass)
	defer passes.Put(p)
	p.embed(w, batch)
	for i := range w.layers {
		l := &w.layers[i]
		p.apply(l.query, p.query, p.state)
		p.apply(l.key, p.key, p.state)
		p.apply(l.value, p.value, p.state)
		start := 0
		for _, ids := range batch {
			p.attend(start, len(ids))
			start += len(ids)
		}
		p.apply(l.mixed, p.update, p.inner)
		p.addAndNormalize(l.mixedNorm)

		p.apply(l.expand, p.inner, p.state)
		for row := range innerWidth {
			values := p.inner.row(row, p.tokens)
			for i, x := range values {
				values[i] = x * normalCDF.at(x)
			}
		}
		p.apply(l.contract, p.update, p.inner)
		p.addAndNormalize(l.outputNorm)
	}

	start := 0
	for i, ids := range batch {
		texts[i].Vector = p.mean(start, len(ids))
		at := start + 1
		for j := range texts[i].Words {
			word := &texts[i].Words[j]
			word.Vector = p.mean(at, word.Pieces)
			at += word.Pieces
		}
		start += len(ids)
	}
}

func (p *pass) embed(w *weights, batch [][]int) {
	p.tokens = 0
	for _, ids := range batch {
		p.tokens += len(ids)
	}
	step := rowStepFor(p.tokens)
	for _, m := range []*matrix{&p.state, &p.query, &p.key, &p.value, &p.update, &p.inner, &p.scores} {
		m.rowStep = step
		// The kernels also compute the slack, where old values could grow into slow denormals.
		clear(m.data[:len(m.data)/rowStepFor(MaxTokens)*step])
	}
	col := 0
	for _, ids := range batch {
		for position, id := range ids {
			for row := range Width {
				p.update.data[row*step+col] = w.words[id*Width+row] + w.segments[row] + w.positions[position*Width+row]
			}
			col++
		}
	}
	p.addAndNormalize(w.inputNorm)
}

func (p *pass) apply(l linear, out, in matrix) {
	inputs := len(l.weight) / len(l.bias)
	multiply(out, matrix{l.weight, inputs, 1}, in, len(l.bias), p.tokens, inputs)
	for row, bias := range l.bias {
		values := out.row(row, p.tokens)
		for i := range values {
			values[i] += bias
		}
	}
}

// attend writes one text's self-attention into inner. Its last tile spills onto
// the next text's columns, so texts must be taken from left to right.
func (p *pass) attend(start, tokens int) {
	for row := 0; row < Width; row += headWidth {
		multiply(p.scores, p.key.from(row, start).transposed(), p.query.from(row, start), tokens, tokens, headWidth)
		softmaxColumns(p.scores, tokens)
		multiply(p.inner.from(row, start), p.value.from(row, start), p.scores, headWidth, tokens, tokens)
	}
}

func softmaxColumns(scores matrix, size int) {
	scale := float32(1 / math.Sqrt(headWidth))
	var highest, sum [MaxTokens]float32
	copy(highest[:], scores.row(0, size))
	for row := range size {
		for col, x := range scores.row(row, size) {
			highest[col] = max(highest[col], x)
		}
	}
	for row := range size {
		values := scores.row(row, size)
		for col, x := range values {
			values[col] = negativeExp.at((x - highest[col]) * scale)
			sum[col] += values[col]
		}
	}
	for row := range size {
		values := scores.row(row, size)
		for col := range values {
			values[col] /= sum[col]
		}
	}
}

// addAndNormalize adds update to state and takes the layer norm of each token.
func (p *pass) addAndNormalize(norm linear) {
	const epsilon = 1e-12
	var mean, spread [MaxTokens]float32
	for row := range Width {
		values := p.state.row(row, p.tokens)
		for col, x := range p.update.row(row, p.tokens) {
			values[col] += x
			mean[col] += values[col] * (1.0 / Width)
		}
	}
	for row := range Width {
		for col, x := range p.state.row(row, p.tokens) {
			spread[col] += (x - mean[col]) * (x - mean[col])
		}
	}
	for col := range p.tokens {
		spread[col] = float32(1 / math.Sqrt(float64(spread[col])/Width+epsilon))
	}
	for row := range Width {
		values, scale, shift := p.state.row(row, p.tokens), norm.weight[row], norm.bias[row]
		for col, x := range values {
			values[col] = (x-mean[col])*spread[col]*scale + shift
		}
	}
}

func (p *pass) mean(start, tokens int) Vector {
	sum := make(Vector, Width)
	for row := range sum {
		for _, x := range p.state.row(row, start+tokens)[start:] {
			sum[row] += x
		}
	}
	return sum.Normalize()
}
