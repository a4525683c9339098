<?xml version="1.0" encoding="UTF-8"?>
<mime-info xmlns="http://www.freedesktop.org/standards/shared-mime-info">
  <mime-type type="application/x-hookscope-session">
    <comment>Hookscope session</comment>
    <sub-class-of type="text/plain"/>
    <icon name="hookscope"/>
    <glob pattern="*.hooks.toml" weight="60"/>
  </mime-type>
  <mime-type type="application/x-hookscope-bundle">
    <comment>Hookscope bundle</comment>
    <sub-class-of type="application/zip"/>
    <icon name="hookscope"/>
    <glob pattern="*.hookscope"/>
  </mime-type>
  <mime-type type="application/x-hookscope-recording">
    <comment>Hookscope recording</comment>
    <icon name="hookscope"/>
    <glob pattern="*.hookrec"/>
  </mime-type>
  <mime-type type="application/x-onnx">
    <comment>ONNX model</comment>
    <glob pattern="*.onnx"/>
  </mime-type>
  <mime-type type="application/x-pytorch-export">
    <comment>Exported PyTorch model</comment>
    <sub-class-of type="application/zip"/>
    <glob pattern="*.pt2"/>
  </mime-type>
  <mime-type type="application/x-paddle-program">
    <comment>PaddlePaddle model</comment>
    <glob pattern="*.pdmodel"/>
    <glob pattern="*.pdiparams"/>
  </mime-type>
</mime-info>
