"""The packages and architectures of `survey.py`."""

# A distribution's name, and after a colon the module to import if that has another name.
_PACKAGES = """
boto3 requests urllib3 httpx aiohttp cryptography:cryptography.fernet pynacl:nacl.secret bcrypt pyopenssl:OpenSSL
paramiko pyjwt:jwt cffi pyyaml:yaml pydantic attrs click typer rich:rich.console tqdm jinja2 six
python-dateutil:dateutil.parser pytz packaging:packaging.version psutil pandas polars pyarrow scipy:scipy.stats
scikit-learn:sklearn.ensemble scikit-image:skimage.filters matplotlib:matplotlib.pyplot seaborn
plotly:plotly.graph_objects pillow:PIL.Image opencv-python-headless:cv2 imageio h5py numba sympy networkx xarray
dask:dask.array duckdb sqlalchemy psycopg2-binary:psycopg2 redis pymongo protobuf:google.protobuf.struct_pb2
grpcio:grpc flask fastapi django:django.db.models starlette:starlette.applications uvicorn lxml:lxml.etree
beautifulsoup4:bs4 openpyxl orjson ujson msgpack zstandard lz4:lz4.frame cloudpickle dill joblib regex loguru
structlog tenacity wrapt cachetools jsonschema hydra-core:hydra omegaconf einops:einops.layers.torch
safetensors:safetensors.torch tokenizers sentencepiece tiktoken transformers timm diffusers accelerate datasets peft
lightning torchmetrics tensorboard:torch.utils.tensorboard onnx soundfile jax jaxtyping beartype typeguard pyzmq:zmq
gevent ipython:IPython nltk lightgbm statsmodels:statsmodels.api shapely pytest hypothesis kornia torchvision
"""
PACKAGES = {word.partition(":")[0]: word.rpartition(":")[2] for word in _PACKAGES.split()}

PRELUDE = """
import torch
from torch import randn
from torch.utils._pytree import tree_map_only

SMALL = dict(vocab_size=128, hidden_size=32, intermediate_size=64, num_hidden_layers=1, num_attention_heads=2)
SEQ2SEQ = dict(vocab_size=128, d_model=32, encoder_layers=1, decoder_layers=1, encoder_attention_heads=2,
               decoder_attention_heads=2, encoder_ffn_dim=64, decoder_ffn_dim=64, pad_token_id=0)

def tokens():
    return torch.randint(1, 128, (2, 16))

def pretrained(kind, sizes, **inputs):
    return transformers.AutoModel.from_config(transformers.AutoConfig.for_model(kind, **sizes)), ((), inputs)

def encoder(kind, **sizes):
    mask = torch.ones(2, 16, dtype=torch.long).tril(12)
    return pretrained(kind, SMALL | sizes, input_ids=tokens(), attention_mask=mask)

def decoder(kind, **sizes):
    config = transformers.AutoConfig.for_model(kind, **SMALL | dict(num_key_value_heads=1, pad_token_id=0) | sizes)
    return transformers.AutoModelForCausalLM.from_config(config), ((), dict(input_ids=tokens(), labels=tokens()))

def given(model, *args):
    return model, (args, {})

def images(model, size=32):
    return given(model, randn(2, 3, size, size))
"""

# Each is an expression for `(model, (args, kwargs))`. The order decides which mode an architecture is captured in.
MODELS = {
    "transformers": {
        "llama": "decoder('llama')",
        "bert": "encoder('bert')",
        "mixtral": "decoder('mixtral', num_local_experts=4)",
        "gpt2": "decoder('gpt2')",
        "t5": "pretrained('t5', dict(vocab_size=128, d_model=32, d_kv=16, d_ff=64, num_layers=1, num_heads=2), "
        "input_ids=tokens(), decoder_input_ids=tokens())",
        "vit": "pretrained('vit', SMALL | dict(image_size=32), pixel_values=randn(2, 3, 32, 32))",
        "gemma2": "decoder('gemma2', head_dim=16, sliding_window=8)",
        "qwen3": "decoder('qwen3', head_dim=16)",
        "mamba": "decoder('mamba', state_size=4)",
        "opt": "decoder('opt', ffn_dim=64, word_embed_proj_dim=32)",
        "whisper": "pretrained('whisper', SEQ2SEQ | dict(num_mel_bins=8, max_source_positions=16), "
        "input_features=randn(2, 8, 32), decoder_input_ids=tokens())",
        "bart": "pretrained('bart', SEQ2SEQ, input_ids=tokens())",
        "deberta": "encoder('deberta-v2', relative_attention=True, pos_att_type=['p2c', 'c2p'])",
        "bloom": "decoder('bloom')",
        "wav2vec2": "pretrained('wav2vec2', SMALL | dict(conv_dim=(8, 8), conv_stride=(4, 4), conv_kernel=(8, 8), "
        "num_conv_pos_embeddings=8, num_conv_pos_embedding_groups=2), input_values=randn(2, 400))",
        "modernbert": "encoder('modernbert', pad_token_id=0)",
        "longformer": "encoder('longformer', attention_window=8)",
        "falcon": "decoder('falcon')",
        "clip": "pretrained('clip', dict(text_config=SMALL, vision_config=SMALL | dict(image_size=32, patch_size=16)), "
        "input_ids=tokens(), pixel_values=randn(2, 3, 32, 32))",
        "gpt_neox": "decoder('gpt_neox')",
    },
    "timm": {
        "swin": "images(timm.models.SwinTransformer(32, embed_dim=16, depths=(2,), num_heads=(2,), window_size=4))",
        "convnext": "images(timm.models.ConvNeXt(depths=(1, 1, 1, 1), dims=(8, 8, 8, 8), drop_path_rate=0.1))",
        "efficientnet": "images(timm.create_model('test_efficientnet'))",
        "mixer": "images(timm.models.MlpMixer(img_size=32, num_blocks=1, embed_dim=32))",
        "nfnet": "images(timm.create_model('test_nfnet'))",
        "eva": "images(timm.models.Eva(32, embed_dim=32, depth=1, num_heads=2, use_rot_pos_emb=True))",
    },
    "torchvision": {
        "squeezenet": "images(torchvision.models.squeezenet1_1(), 64)",
        "densenet": "images(torchvision.models.DenseNet(4, (2, 2), 8))",
        "shufflenet": "images(torchvision.models.ShuffleNetV2([2, 1, 1], [8, 8, 16, 16, 16]))",
        "resnet": "images(torchvision.models.ResNet(torchvision.models.resnet.BasicBlock, [1, 1, 1, 1]))",
        "roi_align": "given(torchvision.ops.RoIAlign(4, 1.0, 2), randn(1, 4, 8, 8), torch.tensor([[0.0, 1, 1, 6, 6]]))",
        "vision_transformer": "images(torchvision.models.VisionTransformer(32, 16, 1, 2, 32, 64))",
    },
    "diffusers": {
        "unet": "given(diffusers.UNet2DConditionModel(8, block_out_channels=(8,), layers_per_block=1, "
        "down_block_types=('DownBlock2D',), up_block_types=('UpBlock2D',), norm_num_groups=2, cross_attention_dim=8, "
        "attention_head_dim=2), randn(2, 4, 8, 8), torch.tensor([1, 2]), randn(2, 4, 8))",
        "dit": "given(diffusers.DiTTransformer2DModel(2, 8, num_layers=1, sample_size=8), randn(2, 4, 8, 8), "
        "torch.tensor([1, 2]), torch.tensor([3, 4]))",
        "vae": "images(diffusers.AutoencoderKL(block_out_channels=(8,), norm_num_groups=2), 8)",
        "flux": "given(diffusers.FluxTransformer2DModel(1, 4, None, 1, 1, 16, 2, 32, 32, False, (4, 4, 8)), "
        "randn(2, 16, 4), randn(2, 8, 32), randn(2, 32), torch.rand(2), randn(16, 3), randn(8, 3))",
    },
}
