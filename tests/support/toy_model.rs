//! A sentence model small enough to write here: no layers, and one direction for each group of synonyms.

use std::path::PathBuf;

use serde_json::{Map, Value, json};

use super::Sandbox;

const DIMENSIONS: usize = 64;

/// Writes the model's three files, and returns their folder. Any word that is in no group means nothing to it.
pub fn toy_model(sandbox: &Sandbox, folder: &str, synonyms: &[&[&str]]) -> PathBuf {
    let groups = synonyms
        .iter()
        .zip(1..)
        .flat_map(|(words, group)| words.iter().map(move |word| (*word, group)));
    let words: Vec<(&str, usize)> = [("[UNK]", 0)].into_iter().chain(groups).collect();
    let vocabulary: Map<_, _> =
        words.iter().zip(0..).map(|((word, _), id)| ((*word).to_owned(), json!(id))).collect();
    let tokenizer = json!({
        "version": "1.0", "added_tokens": [],
        "normalizer": {"type": "Lowercase"}, "pre_tokenizer": {"type": "Whitespace"},
        "model": {"type": "WordLevel", "vocab": vocabulary, "unk_token": "[UNK]"},
    });
    let config = json!({
        "model_type": "bert", "vocab_size": words.len(), "hidden_size": DIMENSIONS, "num_hidden_layers": 0,
        "num_attention_heads": 1, "intermediate_size": 1, "hidden_act": "gelu", "hidden_dropout_prob": 0.0,
        "max_position_embeddings": 16, "type_vocab_size": 1, "initializer_range": 0.0, "layer_norm_eps": 1e-12,
        "pad_token_id": 0,
    });
    sandbox.write(format!("{folder}/tokenizer.json"), tokenizer.to_string());
    sandbox.write(format!("{folder}/config.json"), config.to_string());
    let weights = safetensors(&[
        (
            "word_embeddings.weight",
            &[words.len(), DIMENSIONS],
            words.iter().flat_map(|(_, group)| direction(*group)).collect(),
        ),
        ("position_embeddings.weight", &[16, DIMENSIONS], vec![0.0; 16 * DIMENSIONS]),
        ("token_type_embeddings.weight", &[1, DIMENSIONS], vec![0.0; DIMENSIONS]),
        ("LayerNorm.weight", &[DIMENSIONS], vec![1.0; DIMENSIONS]),
        ("LayerNorm.bias", &[DIMENSIONS], vec![0.0; DIMENSIONS]),
    ]);
    sandbox.write(format!("{folder}/model.safetensors"), weights).with_file_name("")
}

/// A row of a Hadamard matrix, at a right angle to every other. The model's LayerNorm turns row 0 into zeros.
fn direction(group: usize) -> impl Iterator<Item = f32> {
    (0..DIMENSIONS)
        .map(move |index| if (group & index).count_ones().is_multiple_of(2) { 1.0 } else { -1.0 })
}

fn safetensors(tensors: &[(&str, &[usize], Vec<f32>)]) -> Vec<u8> {
    let mut header = Map::new();
    let mut data = Vec::new();
    for (name, shape, values) in tensors {
        let start = data.len();
        data.extend(values.iter().flat_map(|value| value.to_le_bytes()));
        let entry = json!({"dtype": "F32", "shape": shape, "data_offsets": [start, data.len()]});
        header.insert(format!("embeddings.{name}"), entry);
    }
    let header = Value::Object(header).to_string();
    [&(header.len() as u64).to_le_bytes(), header.as_bytes(), &data].concat()
}
