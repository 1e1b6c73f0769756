"""The parts of a USD stage that `scene.usdc` and a package have in common."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pxr import Gf, Sdf, Tf, Usd, UsdGeom, UsdLux, UsdSemantics, UsdShade, Vt

from customtex.export.assets.material import Factors
from customtex.export.assets.record import placing_scale
from customtex.export.gltf_lights import aimed
from customtex.export.lights import WHITE_LEVEL, Light
from customtex.materials.channels import CHANNELS, Channel
from customtex.scene.annotation import Annotation
from customtex.scene.mesh import Mesh
from customtex.scene.names import distinct_names
from customtex.scene.record import TO_Y_UP
from customtex.scene.uv import flip_v

Types = Sdf.ValueTypeNames

EXPOSURES = {"standard": -float(np.log2(WHITE_LEVEL)), "physical": 0.0}
"""Stops, by variant. USD's default camera shows one nit as white, and so does Blender."""

TextureFiles = Callable[[Channel], tuple[str, int | None] | None]
"""A channel's file, and its band if it shares the file. None if the material lacks that map."""


@dataclass(frozen=True)
class StageFrame:
    """A stage's up axis and unit. Its methods convert from metres with Y up."""

    up: str = "z"
    metres: float = 1.0

    def new_stage(self, root: str) -> tuple[Usd.Stage, UsdGeom.Xform]:
        stage = Usd.Stage.CreateInMemory()
        UsdGeom.SetStageMetersPerUnit(stage, self.metres)
        UsdGeom.SetStageUpAxis(stage, self.up.upper())
        xform = UsdGeom.Xform.Define(stage, f"/{root}")
        stage.SetDefaultPrim(xform.GetPrim())
        return stage, xform

    def turned(self, vectors: Sequence[float] | np.ndarray) -> np.ndarray:
        return np.asarray(vectors) @ TO_Y_UP[self.up]

    def points(self, points: Sequence[float] | np.ndarray) -> np.ndarray:
        return self.turned(points) / self.metres


def prim_names(names: Sequence[str], taken: Sequence[str] = ()) -> list[str]:
    return distinct_names([*taken, *map(Tf.MakeValidIdentifier, names)])[len(taken) :]


def define_mesh(stage: Usd.Stage, path: str, mesh: Mesh, frame: StageFrame) -> Usd.Prim:
    geometry = UsdGeom.Mesh.Define(stage, path)
    points = Vt.Vec3fArray.FromNumpy(frame.points(mesh.vertices))
    geometry.CreatePointsAttr(points)
    geometry.CreateExtentAttr(UsdGeom.PointBased.ComputeExtent(points))
    geometry.CreateFaceVertexCountsAttr(Vt.IntArray(len(mesh.faces), (3,)))
    geometry.CreateFaceVertexIndicesAttr(Vt.IntArray.FromNumpy(mesh.faces.ravel()))
    geometry.CreateSubdivisionSchemeAttr(UsdGeom.Tokens.none)
    geometry.CreateDoubleSidedAttr(True)
    if mesh.normals is not None:
        geometry.CreateNormalsAttr(Vt.Vec3fArray.FromNumpy(frame.turned(mesh.normals)))
    if mesh.uv is not None:
        st = UsdGeom.PrimvarsAPI(geometry).CreatePrimvar("st", Types.TexCoord2fArray, "vertex")
        st.Set(Vt.Vec2fArray.FromNumpy(flip_v(mesh.uv)))
    return geometry.GetPrim()


def place(prim: Usd.Prim, name: str, annotation: Annotation, frame: StageFrame) -> None:
    """Gives an asset its name, its pose and its labels."""
    *axis, real = annotation.rotation
    xform = UsdGeom.Xformable(prim)
    xform.AddTranslateOp().Set(tuple(frame.points(annotation.position)))
    xform.AddOrientOp().Set(Gf.Quatf(real, *frame.turned(axis)))
    xform.AddScaleOp().Set(tuple(np.abs(frame.turned(placing_scale(annotation)))))
    prim.SetDisplayName(name)
    label(prim, annotation.category, annotation.semantic_id, annotation.model)
    center = prim.CreateAttribute("customtex:box_center", Types.Point3d)
    center.Set(tuple(frame.points(annotation.box_center)))
    size = prim.CreateAttribute("customtex:box_size", Types.Double3)
    size.Set(tuple(np.abs(frame.points(annotation.box_size))))


def label(prim: Usd.Prim, category: str, semantic_id: int, model: str | None) -> None:
    """Isaac Sim reads the taxonomy called `class`."""
    labels = {"class": category, "semantic_id": str(semantic_id), "model": model}
    for taxonomy, text in labels.items():
        if text:
            UsdSemantics.LabelsAPI.Apply(prim, taxonomy).CreateLabelsAttr([text])


def define_lights(parent: Usd.Prim, lights: Mapping[str, Light], frame: StageFrame) -> None:
    """By prim name. The parent's variant set `lighting` chooses among `EXPOSURES`."""
    if not lights:
        return
    stage = parent.GetStage()
    defined = [
        _define_light(stage, f"{parent.GetPath()}/{name}", light, frame)
        for name, light in lights.items()
    ]
    variants = parent.GetVariantSets().AddVariantSet("lighting")
    for variant, stops in EXPOSURES.items():
        variants.AddVariant(variant)
        variants.SetVariantSelection(variant)
        with variants.GetVariantEditContext():
            for lux in defined:
                lux.CreateExposureAttr(stops)
    variants.SetVariantSelection("standard")


def _define_light(stage: Usd.Stage, path: str, light: Light, frame: StageFrame) -> UsdLux.LightAPI:
    """UsdLux gives a light's luminance in nits, and a distant one's illuminance in lux."""
    if light.kind == "directional":
        lux = UsdLux.DistantLight.Define(stage, path)
        lux.CreateNormalizeAttr(True)
        lux.CreateIntensityAttr(light.intensity)
    else:
        radius = min(light.radius, 0.1)
        lux = UsdLux.SphereLight.Define(stage, path)
        lux.CreateRadiusAttr(radius / frame.metres)
        lux.CreateIntensityAttr(light.intensity / (np.pi * radius**2))
    lux.CreateColorAttr(light.color)
    if light.kind == "spot":
        inner, outer = light.cone
        shaping = UsdLux.ShapingAPI.Apply(lux.GetPrim())
        shaping.CreateShapingConeAngleAttr(outer)
        shaping.CreateShapingConeSoftnessAttr(1 - inner / outer)
    *axis, real = aimed(frame.turned(light.direction).tolist())
    lux.AddTranslateOp().Set(tuple(frame.points(light.position)))
    lux.AddOrientOp().Set(Gf.Quatf(real, *axis))
    return lux.LightAPI()


def define_material(
    stage: Usd.Stage, path: str, factors: Factors, files: TextureFiles
) -> UsdShade.Material:
    material = UsdShade.Material.Define(stage, path)
    surface = _define_shader(material, "surface", "UsdPreviewSurface")
    material.CreateSurfaceOutput().ConnectToSource(surface.CreateOutput("surface", Types.Token))
    values: dict[str, Any] = {
        "albedo": factors.color,
        "roughness": factors.roughness,
        "metallic": factors.metallic,
        "emission": factors.emission,
    }
    if factors.alpha < 1:
        surface.CreateInput("opacity", Types.Float).Set(factors.alpha)
    if factors.alpha_mode == "MASK":
        surface.CreateInput("opacityThreshold", Types.Float).Set(factors.alpha_cutoff)
    for channel in CHANNELS:
        found = files(channel)
        if not (channel.usd and (found or channel.name in values)):
            continue
        slot = surface.CreateInput(channel.usd.input, Types.Find(channel.usd.type))
        if not found:
            slot.Set(values[channel.name])
            continue
        file, band = found
        texture = _define_texture(material, channel, file, factors)
        scale = (*np.broadcast_to(values.get(channel.name, 1.0), 3).tolist(), factors.alpha)
        if channel.usd.type == "normal3f":  # from [0, 1] to [-1, 1]
            scale = (2, 2, 2, 1)
            texture.CreateInput("bias", Types.Float4).Set((-1, -1, -1, 0))
        texture.CreateInput("scale", Types.Float4).Set(scale)
        if channel.bands == 1:
            slot.ConnectToSource(texture.CreateOutput("rgb"[band or 0], Types.Float))
        else:
            slot.ConnectToSource(texture.CreateOutput("rgb", Types.Float3))
        if channel.name == "albedo" and factors.has_cutout:
            opacity = surface.CreateInput("opacity", Types.Float)
            opacity.ConnectToSource(texture.CreateOutput("a", Types.Float))
    return material


def _define_texture(
    material: UsdShade.Material, channel: Channel, file: str, factors: Factors
) -> UsdShade.Shader:
    reader = _define_shader(material, "st", "UsdPrimvarReader_float2")
    reader.CreateInput("varname", Types.String).Set("st")
    texture = _define_shader(material, channel.name, "UsdUVTexture")
    texture.CreateInput("file", Types.Asset).Set(file)
    texture.CreateInput("sourceColorSpace", Types.Token).Set(channel.color_space)
    texture.CreateInput("wrapS", Types.Token).Set(factors.wrap[0])
    texture.CreateInput("wrapT", Types.Token).Set(factors.wrap[1])
    texture.CreateInput("st", Types.Float2).ConnectToSource(
        reader.CreateOutput("result", Types.Float2)
    )
    return texture


def _define_shader(material: UsdShade.Material, name: str, shader_id: str) -> UsdShade.Shader:
    stage = material.GetPrim().GetStage()
    shader = UsdShade.Shader.Define(stage, material.GetPath().AppendChild(name))
    shader.CreateIdAttr(shader_id)
    return shader
