//! A sentence model of the BERT family, run by candle on the processor.

use std::fs;
use std::path::Path;

use candle_core::{Device, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::models::bert::{BertModel, Config, DTYPE};
use courier_core::Result;
use courier_core::search_model::{CONFIG, Meaning, TOKENIZER, WEIGHTS, unusable};
use tokenizers::{Tokenizer, TruncationParams};

/// These models were trained on texts of no more than this.
const MOST_TOKENS: usize = 256;

pub struct Bert {
    model: BertModel,
    tokenizer: Tokenizer,
}

impl Bert {
    pub fn load(folder: &Path) -> Result<Self> {
        let config: Config = serde_json::from_slice(&read(folder, CONFIG)?)
            .map_err(|cause| unusable(CONFIG, cause))?;
        let mut tokenizer = Tokenizer::from_bytes(read(folder, TOKENIZER)?)
            .map_err(|cause| unusable(TOKENIZER, cause))?;
        let max_length = MOST_TOKENS.min(config.max_position_embeddings);
        tokenizer
            .with_padding(None)
            .with_truncation(Some(TruncationParams { max_length, ..Default::default() }))
            .map_err(|cause| unusable(TOKENIZER, cause))?;
        let model =
            VarBuilder::from_buffered_safetensors(read(folder, WEIGHTS)?, DTYPE, &Device::Cpu)
                .and_then(|weights| BertModel::load(weights, &config))
                .map_err(|cause| unusable(WEIGHTS, cause))?;
        Ok(Self { model, tokenizer })
    }

    pub fn read(&self, text: &str) -> Result<Meaning> {
        let tokens =
            self.tokenizer.encode(text, true).map_err(|cause| unusable(TOKENIZER, cause))?;
        if tokens.is_empty() {
            return Ok(Meaning::from_vector(&[]));
        }
        let vector = self.mean_of(tokens.get_ids()).map_err(|cause| unusable(WEIGHTS, cause))?;
        Ok(Meaning::from_vector(&vector))
    }

    /// A text's vector is the mean of its tokens' vectors.
    fn mean_of(&self, tokens: &[u32]) -> candle_core::Result<Vec<f32>> {
        let tokens = Tensor::new(tokens, &Device::Cpu)?.unsqueeze(0)?;
        self.model.forward(&tokens, &tokens.zeros_like()?, None)?.mean(1)?.squeeze(0)?.to_vec1()
    }
}

fn read(folder: &Path, file: &str) -> Result<Vec<u8>> {
    fs::read(folder.join(file)).map_err(|cause| unusable(file, cause))
}
