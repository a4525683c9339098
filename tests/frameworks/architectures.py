"""Tiny, randomly initialised models of well-known architectures, with example inputs."""

from functools import partial

import timm
import torch
import torchvision
import transformers
from torch import nn

from hookscope._export.pytorch import examples

_LAYERS = {
    "hidden_size": 16,
    "intermediate_size": 24,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "initializer_range": 0.2,
}
TEXT = {**_LAYERS, "vocab_size": 40, "pad_token_id": 1, "bos_token_id": 0, "eos_token_id": 2}
_DECODER = {**TEXT, "num_key_value_heads": 1, "head_dim": 8}
_VISION = {**_LAYERS, "image_size": 16, "patch_size": 8}
_SEQ2SEQ = {
    **{key: TEXT[key] for key in ("vocab_size", "pad_token_id", "bos_token_id", "eos_token_id")},
    "d_model": 16,
    "init_std": 0.2,
    "decoder_start_token_id": 2,
    **{f"{side}_layers": 1 for side in ("encoder", "decoder")},
    **{f"{side}_attention_heads": 2 for side in ("encoder", "decoder")},
    **{f"{side}_ffn_dim": 24 for side in ("encoder", "decoder")},
}


def hugging_face(name, train=False, **settings):
    model_class = getattr(transformers, name)
    model = model_class(model_class.config_class(**settings)).train(train)
    model.config.use_cache = False
    return model, examples.for_transformers(model, with_labels=train)


def _image_model(make, size=32, argument="x", **settings):
    model = make(num_classes=5, **settings)
    image = torch.randn(2, 3, size, size)
    # Real batch statistics keep a deep random network's activations from dying away.
    for module in model.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = None
    with torch.no_grad():
        model.train()(torch.randn(8, 3, size, size))
    return model.eval(), {argument: image}


def _timm(name, **settings):
    return _image_model(partial(timm.create_model, name), **settings)


def _transformer():
    model = nn.Transformer(16, 2, 1, 1, 24, batch_first=True).eval()
    return model, {
        "src": torch.randn(2, 6, 16),
        "tgt": torch.randn(2, 4, 16),
        "src_key_padding_mask": torch.arange(6) >= torch.tensor([[6], [4]]),
    }


_hf = partial(partial, hugging_face)
_NO_DROPOUT = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}

ARCHITECTURES = {
    "bert-train": _hf("BertForMaskedLM", train=True, **TEXT, **_NO_DROPOUT),
    "roberta": _hf("RobertaForSequenceClassification", **TEXT, attn_implementation="eager"),
    "distilbert": _hf("DistilBertForQuestionAnswering", **TEXT, hidden_dim=24),
    "mpnet": _hf("MPNetModel", **TEXT),
    "deberta-v2": _hf("DebertaV2Model", **TEXT, relative_attention=True, pos_att_type=["c2p"]),
    "gpt2": _hf("GPT2LMHeadModel", **TEXT),
    "gpt-neox": _hf("GPTNeoXForCausalLM", **TEXT),
    "opt": _hf("OPTForCausalLM", **TEXT, ffn_dim=24, word_embed_proj_dim=16),
    "bloom": _hf("BloomForCausalLM", **TEXT),
    "llama-train": _hf("LlamaForCausalLM", train=True, **_DECODER),
    "qwen3": _hf("Qwen3ForCausalLM", **_DECODER),
    "gemma2": _hf("Gemma2ForCausalLM", **_DECODER, sliding_window=4, attn_implementation="eager"),
    "mixtral": _hf("MixtralForCausalLM", **_DECODER, experts_implementation="batched_mm"),
    "t5": _hf(
        "T5ForConditionalGeneration",
        vocab_size=40,
        d_model=16,
        d_kv=8,
        d_ff=24,
        num_layers=1,
        num_heads=2,
    ),
    "bart": _hf("BartForConditionalGeneration", **_SEQ2SEQ),
    "whisper": _hf(
        "WhisperForConditionalGeneration", **_SEQ2SEQ, num_mel_bins=8, max_source_positions=10
    ),
    "wav2vec2": _hf(
        "Wav2Vec2ForCTC",
        **TEXT,
        conv_dim=(8, 8),
        conv_stride=(20, 20),
        conv_kernel=(25, 20),
        num_conv_pos_embeddings=4,
        num_conv_pos_embedding_groups=2,
    ),
    "vit": _hf("ViTForImageClassification", **_VISION),
    "dinov2": _hf("Dinov2Model", **_VISION),
    "clip": _hf("CLIPModel", text_config=TEXT, vision_config=_VISION, projection_dim=8),
    "swin": _hf(
        "SwinForImageClassification",
        image_size=16,
        patch_size=2,
        embed_dim=8,
        window_size=4,
        depths=[2, 1],
        num_heads=[2, 2],
    ),
    "timm-resnet": partial(_timm, "test_resnet"),
    "timm-efficientnet": partial(_timm, "test_efficientnet"),
    "timm-convnext": partial(_timm, "test_convnext", ls_init_value=0.5),
    "timm-vit": partial(_timm, "test_vit", img_size=32, depth=1),
    "torchvision-densenet": partial(
        _image_model, torchvision.models.DenseNet, growth_rate=4, block_config=(2, 1)
    ),
    "torchvision-mobilenet": partial(
        _image_model,
        torchvision.models.MobileNetV2,
        width_mult=0.25,
        inverted_residual_setting=[[1, 32, 1, 1], [2, 32, 2, 2]],
    ),
    "nn-transformer": _transformer,
    "nn-lstm": lambda: (nn.LSTM(4, 6, batch_first=True).eval(), {"input": torch.randn(2, 3, 4)}),
}


def build(name):
    torch.manual_seed(0)
    return ARCHITECTURES[name]()
